"""Finding a kind of model by its name. Each built-in kind is imported only when asked for."""

import pkgutil
from typing import Any

from headstart.infra import user_code
from headstart.infra.errors import InputError, suggest
from headstart.models.kind import ModelKind
from headstart.models.settings import ModelSettings

Kind = ModelKind[Any]

BUILTIN_KINDS = {
    "lstm": "headstart.models.recurrent.kind:LSTMKind",
    "gru": "headstart.models.recurrent.kind:GRUKind",
    "transformer": "headstart.models.transformer.kind:TransformerKind",
    "decoder": "headstart.models.decoder.kind:DecoderKind",
    "tree": "headstart.models.tree.kind:TreeKind",
    "pretrained": "headstart.models.pretrained.kind:PretrainedKind",
    "ensemble": "headstart.models.ensemble.kind:EnsembleKind",
    "function": "headstart.models.function.kind:FunctionKind",
}


def kind_class(kind: object) -> type[Kind]:
    """Return the class for a built-in's name, for `/path/file.py:Name`, which runs the file, or for a class."""
    if isinstance(kind, str):
        if kind in BUILTIN_KINDS:
            found = pkgutil.resolve_name(BUILTIN_KINDS[kind])
        elif user_code.is_reference(kind):
            found = user_code.load(kind)
        else:
            raise InputError(f"{kind!r} is no kind of model. {suggest(kind, BUILTIN_KINDS)}")
    else:
        found = kind
    if not (isinstance(found, type) and issubclass(found, ModelKind)):
        raise InputError(
            f'{kind!r} is not a subclass of headstart.ModelKind. For a function, use kind = "function".'
        )
    if not issubclass(found.Settings, ModelSettings):
        raise InputError(f"{found.__name__}.Settings must be a subclass of headstart.ModelSettings.")
    return found


def builtin_kind(settings: dict[str, Any]) -> Kind | None:
    """Return the kind for recorded settings, or None if it is a user's own. This never runs a user's code."""
    if settings["kind"] not in BUILTIN_KINDS:
        return None
    found = kind_class(settings["kind"])
    return found(found.Settings.model_validate(settings))
