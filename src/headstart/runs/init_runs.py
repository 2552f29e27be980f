"""Checking the finished run that a model's `init` names, before anything trains."""

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import HeadstartError, InputError
from headstart.models.description import description_of
from headstart.models.kind import Note
from headstart.models.kinds import Kind
from headstart.models.settings import ModelSettings
from headstart.store.run_folder import RunFolder
from headstart.study.runs import ModelSpec
from headstart.tasks.task import Splits


def check_init(model: ModelSpec) -> None:
    """Refuse an `init` that is no finished run with the model's shape. No weights are loaded."""
    if not model.init:
        return
    run, kind = RunFolder(model.init), model.open()
    if not (run.path.is_dir() and run.result() and (run.path / "run.json").exists()):
        raise InputError(
            f"init: {run.path} is no finished run. Name a folder such as OUT/runs/TASK/MODEL/seed-0, "
            "relative to the study file."
        )
    if not run.model.is_dir():
        raise InputError(f"init: the run in {run.path} has no weights. Train it with keep_weights = true.")
    with description_of(run.model) as saved:
        theirs, ours = saved["settings"], kind.settings.model_dump(mode="json")
        # A user's kind is known by its class, since the path to its file is relative to each study.
        if theirs["kind"].rpartition(":")[2] != ours["kind"].rpartition(":")[2]:
            shape = {"kind"}
        else:
            theirs = kind.Settings.model_validate(theirs).model_dump(mode="json")
            shape = ours.keys() - ModelSettings.model_fields.keys() - kind.free_settings
    if odd := [
        f"{key} is {theirs[key]!r} there and {ours[key]!r} here"
        for key in sorted(shape)
        if theirs[key] != ours[key]
    ]:
        raise InputError(
            f"init: the model in {run.path} has another shape: {'; '.join(odd)}. Make them equal."
        )


def check_init_vocabulary(model: ModelSpec, kind: Kind, splits: Splits) -> list[Note]:
    """Load the model that `init` names, and check its vocabulary against the training rows."""
    if not model.init:
        return []
    from headstart.models.hardware import choose_device
    from headstart.models.words.tokenizer import WordTokenizer

    try:
        tokenizer = kind.load(RunFolder(model.init).model, choose_device("cpu")).tokenizer
    except HeadstartError as error:
        raise InputError(f"init: {error}") from None
    train = splits.get("train", ())
    fix = "Start from a run that had them, or from one with `pretrain`, which can spell any word."
    if isinstance(tokenizer, WordTokenizer) and (words := tokenizer.unwritable_words(train)):
        return [
            Note(
                "init",
                "fail",
                f"It cannot write {len(words):,} word(s) of train, such as {words[0]!r}. {fix}",
            )
        ]
    if words := tokenizer.unknown_words(train):
        return [
            Note(
                "init", "warn", f"It cannot read {len(words):,} word(s) of train, such as {words[0]!r}. {fix}"
            )
        ]
    return [Note("init", "pass", "Its vocabulary covers train.")]


def init_origins(model: ModelSpec) -> dict[str, str]:
    """Return a hash of the weights that `init` names."""
    return (
        {"init": file_sha256(RunFolder(model.init).model / "weights.safetensors")[:16]} if model.init else {}
    )
