"""A recorded model as a paper describes it, with the stage that came before its task. No user's code runs."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from headstart.infra.text import code_span, counted, listed
from headstart.infra.validation import Table
from headstart.models.kinds import builtin_kind
from headstart.models.settings import ModelSettings
from headstart.training.methods import selection_in_words, training_in_words
from headstart.training.settings import TrainSettings

_OBJECTIVES = {
    "span": "span corruption [@raffel2020]",
    "denoise": "denoising [@lewis2020]",
    "causal": "causal language modelling",
}


def model_in_words(settings: Table, origins: Mapping[str, str], out: Path) -> str:
    """Return what follows "The model is", to the end of its last sentence. `out` is the output folder."""
    if kind := builtin_kind(settings):
        text = kind.in_words(origins)
    else:
        own = [
            code_span(f"{key} = {each}")
            for key, each in settings.items()
            if key not in ModelSettings.model_fields
        ]
        text = f"a model of our own ({code_span(_base_name(settings['kind'].removeprefix('class ')))})"
        text += f" with {listed(own, most=len(own))}" if own else ""
    if init := settings.get("init"):
        first = "/".join(PureWindowsPath(init).parts[-3:])
        return f"{text}. It started from the weights of the run {code_span(first)}."
    return (
        f"{text}. {_pretraining(settings['pretrain'], origins, out)}"
        if settings.get("pretrain")
        else f"{text}."
    )


def _pretraining(table: Table, origins: Mapping[str, str], out: Path) -> str:
    corpus, own_words = (
        _corpus(table["corpus"], out / "corpora" / origins.get("corpus", "")),
        "checkpoint" not in origins,
    )
    if 0 in (table["max_steps"], table.get("step")):
        vocabulary = f", and its subword vocabulary [@sennrich2016] was learned from {corpus}" * own_words
        return f"It took no step of our pre-training{vocabulary}."
    train = TrainSettings.model_construct(**table)
    how = training_in_words(train, train.max_steps)
    how += f", and for at most {counted(train.epochs, 'epoch')}" if train.epochs and train.max_steps else ""
    vocabulary = " Its subword vocabulary [@sennrich2016] was learned from that corpus." * own_words
    kept = f"we kept step {step:,}." if (step := table.get("step")) else selection_in_words(train, "held-out")
    return f"We pre-trained it by {_OBJECTIVES[table['objective']]} on {corpus}, {how}; {kept}{vocabulary}"


def _corpus(corpus: Table, folder: Path) -> str:
    if corpus["files"]:
        source = f"the text of {listed(code_span(_base_name(file)) for file in corpus['files'])}"
    else:
        source = f"text from the grammar of {code_span(_base_name(corpus['use']))}"
    facts = [f"{key} {listed(map(code_span, corpus[key]))}" for key in ("only", "without") if corpus[key]]
    with suppress(OSError, ValueError, KeyError):  # the folder may have been deleted
        facts.insert(0, counted(json.loads((folder / "sizes.json").read_bytes())["train"], "sentence"))
    facts += ["with the words of each sentence shuffled"] * corpus["shuffle"]
    facts += ["without its own disambiguating examples"] * corpus["remove_disambiguating"]
    facts += (
        [f"with {counted(added, 'disambiguating example')} added"]
        if (added := corpus["disambiguating"])
        else []
    )
    return f"{source} ({', '.join(facts)})" if facts else source


def _base_name(path: str) -> str:
    """A paper has no use for the folders of one machine."""
    return re.split(r"[/\\]", path)[-1]
