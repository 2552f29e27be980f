"""Which file of a folder holds which split."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from headstart.files.examples import read_examples
from headstart.files.faults import fault
from headstart.infra.errors import InputError
from headstart.infra.text import name_parts

SplitFiles = tuple[Path, Path | None]
"""A split's file, and its targets where they are in a parallel file."""

_SPLITS = {
    "train": "train training",
    "dev": "dev val valid validation devel development",
    "test": "test testing",
    "gen": "gen generalisation generalization",
}
_SPLIT_OF = {word: split for split, words in _SPLITS.items() for word in words.split()}
_SIDES = {
    "source": "src source sources in input inputs",
    "target": "tgt trg target targets out output outputs",
}
_SIDE_OF = {word: side for side, words in _SIDES.items() for word in words.split()}
# Of twins with the same rows, the form that comes first is read. Tab files have no suffix in the paper.
_FORMS = ("", ".tsv", ".tab", ".txt", ".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xlsm")
_OTHER_SUFFIXES = re.compile(r"\.(md|rst|pdf|html?|docx?|py|sh|r|ipynb|toml|ya?ml|log|bak|png|sha256|md5)$")
_OTHER_NAMES = re.compile(
    r"[.~#]|.*~$|(readme|licen[cs]e|copying|notice|citation|changelog|authors|makefile|requirements)(?![a-z])"
    r"|(source|notes?|config|manifest|metadata|dataset_infos?|vocab(ulary)?)(\.\w+)?$"
)
_ABOUT_THE_DATA = {"notes", "metadata", "readme", "stats", "statistics", "vocab", "vocabulary"}
_log = logging.getLogger(__name__)


class _File(NamedTuple):
    path: Path
    words: tuple[str, ...]
    side: str | None
    form: str


def find_splits(folder: Path) -> dict[str, SplitFiles]:
    """Return the files of `train`, `dev`, `test`, `gen` and any further splits, in that order."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.is_dir())
    except OSError as error:
        raise fault(folder, None, f"the folder cannot be read ({error.strerror}). Check the path.") from None
    files = [file for path in paths if (file := _describe(path))]
    usual = [file for file in files if any(word in _SPLIT_OF for word in file.words)]
    if not usual:
        cause = "no file is named for a split."
        raise fault(folder, None, f"{cause} Name them like train.tsv, dev.tsv and test.tsv, or NAME.train.")
    common = set.intersection(*(set(file.words) for file in usual)) - set(_SPLIT_OF)
    forms = {file.form for file in usual}
    claims = defaultdict(list)
    for file in files:
        is_about_the_data = _ABOUT_THE_DATA & (set(file.words) - common)
        if not is_about_the_data and (file in usual or _is_extra_split(file, forms, common)):
            claims[_split_name(file, common)].append(file)
    claims = _without_decoration(folder, claims)
    # Beside `train`, `train_100` is another training set, and no split to evaluate.
    further = [
        name for name in claims if name not in _SPLITS and _SPLITS.keys() & name.split("-") != {"train"}
    ]
    order = [*(name for name in _SPLITS if name in claims), *sorted(further)]
    taken = {file for name in order for file in claims[name]}
    if left_out := [file.path.name for file in files if file not in taken]:
        _log.warning("%s: left out %s. To use one, name it in the study.", folder, ", ".join(left_out))
    return {name: _choose(folder, name, claims[name]) for name in order}


def _describe(path: Path) -> _File | None:
    name = path.name.lower()
    if _OTHER_NAMES.match(name) or _OTHER_SUFFIXES.search(name):
        return None
    form = path.suffix.lower() if path.suffix.lower() in _FORMS else ""
    words = name_parts(name.removesuffix(form))
    side = None
    if form in ("", ".txt") and len(words) > 1:
        position = next((p for p in (-1, 0) if words[p] in _SIDE_OF), None)
        side = None if position is None else _SIDE_OF[words.pop(position)]
    return _File(path, tuple(words), side, form) if words else None


def _is_extra_split(file: _File, forms: set[str], common: set[str]) -> bool:
    """Whether a file with no usual split name is a table, or is named and saved like the others."""
    if file.side or file.form in (".tsv", ".csv", ".jsonl", ".parquet", ".xlsx"):
        return True
    return file.form in forms and common < set(file.words)


def _split_name(file: _File, common: set[str]) -> str:
    own = [word for word in file.words if word not in common] or file.words
    return "-".join(_SPLIT_OF.get(word, word) for word in own)


def _without_decoration(folder: Path, claims: dict[str, list[_File]]) -> defaultdict[str, list[_File]]:
    """`train_100k` is `train` if no other file is. Beside `test`, `test_long` is a split of its own."""
    renamed = defaultdict(list, claims)
    for split in _SPLITS:
        names = [name for name in claims if [w for w in name.split("-") if w in _SPLITS] == [split]]
        if split in claims or not names:
            continue
        if len(names) == 1:
            renamed[split] = renamed.pop(names[0])
        elif split in ("train", "dev"):
            raise _rival_claims(folder, split, [claims[name][0].path for name in names])
    return renamed


def _choose(folder: Path, split: str, files: Sequence[_File]) -> SplitFiles:
    files = sorted(files, key=lambda file: _FORMS.index(file.form))
    sources = [file.path for file in files if file.side == "source"]
    targets = [file.path for file in files if file.side == "target"]
    if len(sources) != len(targets):
        cause = "this is one of two parallel files, and the other is missing."
        raise fault((sources + targets)[0], None, f"{cause} Name them like {split}.src and {split}.tgt.")
    candidates: list[SplitFiles] = [(file.path, None) for file in files if not file.side]
    candidates += zip(sources, targets, strict=True)
    if len(candidates) > 1:
        first, *others = (read_examples(path, target_path=target) for path, target in candidates)
        if any(other != first for other in others):
            raise _rival_claims(folder, split, [path for path, _ in candidates])
    return candidates[0]


def _rival_claims(folder: Path, split: str, paths: Sequence[Path]) -> InputError:
    cause = f"{' and '.join(path.name for path in paths)} could each be the {split} split."
    return fault(folder, None, f"{cause} Join them if they are its parts, or name its file in the study.")
