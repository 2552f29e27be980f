"""ATIS, GEO and JOBS, as preprocessed by Dong and Lapata (2016) and split by Koch (2018).

Line 352 of GEO's training file and line 211 of JOBS's end in stray words from another question. They are kept,
so that the training data is Koch's. The repository states no licence, so the files are not redistributed.
"""

from collections.abc import Sequence
from dataclasses import replace

from headstart.files import read_examples
from headstart.infra.downloads import Remote, fetch
from headstart.tasks.example import Example
from headstart.tasks.parsing.forms import read_lambda, read_prolog
from headstart.tasks.parsing.metrics import judge_form, notation_warnings
from headstart.tasks.task import DataSettings, Judgement, Splits, Task

BASE_URL = (
    "https://raw.githubusercontent.com/jbkjr/allennlp_sempar/466357bc5adc8022248f48e974db710b331419fb/data"
)
SHA256 = {
    "atis.test": "d33e0958e1d945d64ae90dd61faa601beeb9515833718d68dcc829e12e4975c7",
    "atis.train": "00188b88953543040c211767b08803f284d8eae19748a3de0b038c724fb4664d",
    "atis.val": "1d29f9fa813bb1f47c0f15b52182e05a41c6ef3c22b8b16767cbfcc08905f5fc",
    "geo.test": "d5dc135d547f0d8a26ef11ca558d2155c2887ed2be43d776ffafceb967e843c4",
    "geo.train": "1332095bd06dcca90086f70bbee4a546fc086a43a7145057ad712e0a0d4180a0",
    "geo.val": "a59d72116bc9d1a8944378ed2ace7a2be441189c7b570e0be88e6001ddbf2763",
    "jobs.test": "d59be949de1167e0b303eb8999778d2f32ca524a025a53c05ee97addb4ddd89c",
    "jobs.train": "3f5ef9ff4b8555959fd041dbe55074e12474395ab09cd4b44a7a0807d99a31d2",
    "jobs.val": "a9214d2b13e61cccc455912a98a72c5fc7d91b553af5d389ee238020714bce50",
}
# Name -> its description, its folder at BASE_URL, and the reader of its notation.
_CORPORA = {
    "atis": ("Flight requests to lambda calculus", "atis", read_lambda),
    "geo": ("US geography questions to lambda calculus", "geoquery", read_lambda),
    "jobs": ("Job searches to Prolog queries", "jobqueries", read_prolog),
}
_SUFFIXES = {"train": "train", "dev": "val", "test": "test"}
_NOVELTY = ("seen", "unseen")


class ParsingTask(Task):
    """Questions and their logical forms. Nothing is downloaded until `splits` is called."""

    normalisation = "nfc+symbols+cased"
    headline = ("exact_match", "tree_match")

    def __init__(self, name: str) -> None:
        self.name = name
        self.description, self._remote_folder, self._reader = _CORPORA[name]

    def splits(self, settings: DataSettings) -> Splits:
        """Download the corpus if need be, and return its three splits."""
        files = [f"{self.name}.{suffix}" for suffix in _SUFFIXES.values()]
        folder = f"{BASE_URL}/{self._remote_folder}"
        paths = fetch([Remote(f"{folder}/{file}", f"{self.name}/{file}", SHA256[file]) for file in files])
        return {split: read_examples(path) for split, path in zip(_SUFFIXES, paths, strict=True)}

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Return warnings about gold forms whose notation is not understood."""
        return notation_warnings([example.target for example in examples], self._reader)

    def tag_splits(self, splits: Splits) -> Splits:
        """Tag each evaluation row by whether its question occurs word for word in `train`."""
        if "train" not in splits:
            return splits
        questions = {example.source for example in splits["train"]}

        def tagged(example: Example) -> Example:
            others = (tag for tag in example.tags if tag not in _NOVELTY)
            return replace(example, tags=(*others, "seen" if example.source in questions else "unseen"))

        return {name: rows if name == "train" else list(map(tagged, rows)) for name, rows in splits.items()}

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score a predicted form as a string and as a tree."""
        return judge_form(example.target, prediction, self._reader)
