"""The `[models.NAME]` tables of a study."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Literal, Union, get_args, get_origin

from headstart.infra import user_code
from headstart.infra.errors import InputError, at_place, suggest
from headstart.infra.settings import Settings
from headstart.infra.validation import Table, as_table, refuse_unknown, validate
from headstart.models.kinds import BUILTIN_KINDS, Kind, kind_class
from headstart.study.pretraining import Corpora, PretrainSpec, pretrainings
from headstart.study.runs import ModelSpec
from headstart.study.sweeps import variants
from headstart.study.tuning import warn_of_unused_values
from headstart.training.settings import TrainSettings

_STUDY_KEYS = ("like", "train", "seeds", "tasks", "tune")


def inherit(models: dict[str, Table]) -> dict[str, Table]:
    """Apply `like = "NAME"`, which starts from an earlier model's settings.

    `train` and `pretrain` are merged key by key. A model's own `init` or `pretrain` replaces the other.
    """
    done: dict[str, Table] = {}
    for name, table in models.items():
        like = table.pop("like", None)
        if like is not None and str(like) not in done:
            fix = suggest(str(like), done) if done else "Move this model below that one."
            raise InputError(f"models.{name}.like is {like!r}, which is no model above it. {fix}")
        parent = done.get(str(like), {}) if like is not None else {}
        train = parent.get("train", {}) | as_table(table.get("train", {}), f"models.{name}.train")
        warn_of_unused_values(table, (parent | table).get("tune", {}), f"models.{name}")
        if table.keys() & {"init", "pretrain"}:
            if isinstance(parent.get("pretrain"), dict) and isinstance(table.get("pretrain"), dict):
                table["pretrain"] = parent["pretrain"] | table["pretrain"]
            parent = {key: value for key, value in parent.items() if key not in ("init", "pretrain")}
        done[name] = parent | table | {"train": train}
    return done


def model_variants_of(
    table: Table, place: str, base: Path, corpora: Corpora
) -> Iterator[tuple[Table, ModelSpec, Table]]:
    """Yield each variant's swept values, its model, and its training settings."""
    named = table.get("kind", "")
    kinds = [_find_kind(each, place, base)[1] for each in (named if isinstance(named, list) else [named])]
    if not any(kind.neural for kind in kinds):
        table = table | {"train": {}}  # so that a sweep of [train] does not repeat a function
    list_valued = {key for kind in kinds for key in _list_settings(kind.Settings, table)}
    for values, variant in variants(table, place, list_valued):
        train, pretrain = variant.pop("train"), variant.pop("pretrain", False)
        if variant.get("init") is False:
            del variant["init"]
        spec = model_spec(variant, place, base)
        if pretrain is False or pretrain is None:
            yield values, spec, train
        elif spec.init:
            raise InputError(
                f"{place} has both init and pretrain, and can start from only one. Remove the other."
            )
        else:
            for of_corpus, each in pretrainings(pretrain, spec.open(), corpora, f"{place}.pretrain"):
                yield values | of_corpus, model_spec(variant, place, base, each), train


def _find_kind(kind: object, place: str, base: Path) -> tuple[object, type[Kind]]:
    """Return the kind, with an absolute path if it has one, and its class."""
    if kind == "":
        raise InputError(f"{place} needs a kind. {suggest('', BUILTIN_KINDS)}")
    if isinstance(kind, str) and kind not in BUILTIN_KINDS and not user_code.is_reference(kind):
        raise InputError(
            f"{place}.kind is {kind!r}, which is no kind of model. {suggest(kind, BUILTIN_KINDS)} "
            'Your own is named "file.py:Name".'
        )
    with at_place(f"{place}.kind"):
        kind = user_code.resolve(str(kind), base) if user_code.is_reference(kind) else kind
        return kind, kind_class(kind)


def _list_settings(settings: type[Settings], table: Table) -> Iterator[str]:
    """Yield the names of the settings, nested ones too, for which a list is a value and not a sweep."""
    for name, field in settings.model_fields.items():
        union = get_origin(field.annotation) in (Union, UnionType)
        for option in get_args(field.annotation) if union else [field.annotation]:
            if isinstance(option, type) and issubclass(option, Settings):
                yield from _list_settings(option, {})
            elif list in (option, get_origin(option)):
                # `freeze = [2, 4]` is a sweep: it takes a number or a list of names, and no list of numbers.
                value = table.get(name)
                of_names = any(get_origin(item) is Literal for item in get_args(option))
                if not (of_names and isinstance(value, list) and int in map(type, value)):
                    yield name


def model_spec(table: Table, place: str, base: Path, pretrain: PretrainSpec | None = None) -> ModelSpec:
    """Validate one model's table, which has no sweep left in it. Its paths are relative to `base`."""
    kind, found = _find_kind(table["kind"], place, base)
    hints = dict.fromkeys(TrainSettings.model_fields, f"It belongs in [train] or [{place}.train].")
    refuse_unknown(table, [*found.Settings.model_fields, *_STUDY_KEYS], place, hints)
    # A class's name is marked, so that it can never be read back as a built-in's.
    table = table | {"kind": table["kind"] if isinstance(kind, str) else f"class {user_code.name_of(kind)}"}
    table |= {"pretrain": pretrain.written()} if pretrain else {}
    written = found(validate(found.Settings, table, place))
    settings = _with_paths(table, base, found.path_settings)
    code = {} if kind in BUILTIN_KINDS else {"kind": kind}
    if key := found.code_setting:
        code[key] = settings[key] = _checked_code(table[key], f"{place}.{key}", base)
    controls = {role: each.model_dump(mode="json") for role, each in written.controls().items()}
    init = (base / Path(table["init"]).expanduser()).resolve() if table.get("init") is not None else None
    return ModelSpec(kind, settings, written.settings.model_dump(mode="json"), controls, code, pretrain, init)


def _checked_code(code: object, place: str, base: Path) -> object:
    if not isinstance(code, str):
        return code
    if not user_code.is_reference(code):
        raise InputError(f'{place} is {code!r}, but should name a file and a function: "rules.py:front".')
    with at_place(place):
        user_code.load(reference := user_code.resolve(code, base))
    return reference


def _with_paths(table: Table, base: Path, keys: Collection[str]) -> Table:
    """Resolve the names that exist beside the study file. Any other is left to be a hub name or a URL."""
    resolved = dict(table)
    for key, value in table.items():
        if isinstance(value, dict):
            resolved[key] = _with_paths(value, base, keys)
        elif key in keys and isinstance(value, str):
            with suppress(OSError):
                resolved[key] = str((base / Path(value).expanduser()).resolve(strict=True))
    return resolved
