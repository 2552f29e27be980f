"""COGS (Kim and Linzen 2020): sentences to logical forms, with 21 cases of generalisation."""

from dataclasses import replace

from headstart.files import read_examples
from headstart.infra.downloads import Remote, fetch
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings, Splits, Task

BASE_URL = "https://raw.githubusercontent.com/najoungkim/COGS/165a7b669eade971fa47bf568a2e51925360fed8/data"
SHA256 = {
    "dev.tsv": "ab66388a309c7ac1ad210c781a6a0ce12281a9ef24619a12422a752cef61bc21",
    "gen.tsv": "d013d9eee0bafc153f8decc85f42814ac97260f84964d980e1e2b84577b82361",
    "test.tsv": "68f8e51e9f6d9cd22d64efe68dd21d7ea5ba327e9a2359481030161aea757035",
    "train.tsv": "220b3804b562c0156ee986eff1bdd15c27e52142549362a64f57baf86e304c78",
}
# A structural case needs a structure that train lacks. A lexical one puts a known word in a new place.
CASES = {
    "structural": ("cp_recursion", "obj_pp_to_subj_pp", "pp_recursion"),
    "lexical": (
        "active_to_passive",
        "do_dative_to_pp_dative",
        "obj_omitted_transitive_to_transitive",
        "obj_to_subj_common",
        "obj_to_subj_proper",
        "only_seen_as_transitive_subj_as_unacc_subj",
        "only_seen_as_unacc_subj_as_obj_omitted_transitive_subj",
        "only_seen_as_unacc_subj_as_unerg_subj",
        "passive_to_active",
        "pp_dative_to_do_dative",
        "prim_to_inf_arg",
        "prim_to_obj_common",
        "prim_to_obj_proper",
        "prim_to_subj_common",
        "prim_to_subj_proper",
        "subj_to_obj_common",
        "subj_to_obj_proper",
        "unacc_to_transitive",
    ),
}
_KIND_OF = {case: kind for kind, cases in CASES.items() for case in cases}


class Cogs(Task):
    """The COGS benchmark. Nothing is downloaded until `splits` is called."""

    name = "cogs"
    description = "COGS: sentences to logical forms, with lexical and structural generalisation"
    sample_by_tag = True

    def splits(self, settings: DataSettings) -> Splits:
        """Download the files if need be, and return train, dev, test and gen."""
        files = {split: f"{split}.tsv" for split in ("train", "dev", "test", "gen")}
        paths = fetch([Remote(f"{BASE_URL}/{file}", f"cogs/{file}", SHA256[file]) for file in files.values()])
        return {
            split: read_examples(path, annotate=self.annotate)
            for split, path in zip(files, paths, strict=True)
        }

    def annotate(self, example: Example) -> Example:
        """Add the tag `lexical` or `structural` to a row that is tagged with one of the cases."""
        # A file with a header gives tags such as `type=pp_recursion`.
        kinds = (_KIND_OF.get(tag.rpartition("=")[2]) for tag in example.tags)
        return replace(example, tags=tuple(dict.fromkeys((*example.tags, *filter(None, kinds)))))

    def cluster(self, example: Example) -> str:
        """Return the declared cluster, or else the case: a model tends to solve all of its rows or none."""
        names = (tag.rpartition("=")[2] for tag in example.tags)
        return example.cluster or next(filter(_KIND_OF.__contains__, names), "")
