"""What can be known of a model and its data before any weights are loaded."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from headstart.infra.errors import InputError
from headstart.models.settings import ModelSettings, PretrainedSettings, RecurrentSettings
from headstart.tasks.example import Example

Note = tuple[str, Literal["pass", "warn", "fail"], str]  # check, status, message


def check_model(settings: ModelSettings, splits: Mapping[str, Sequence[Example]]) -> Iterator[Note]:
    """Raises `InputError` for a checkpoint or a file that cannot be found."""
    if isinstance(settings, PretrainedSettings):
        yield from _check_pretrained(settings, splits)
    elif isinstance(settings, RecurrentSettings):
        if settings.features:
            from headstart.models.features.cache import check_features

            check_features(settings.features)
        if settings.glove:
            from headstart.models.features.glove import read_glove

            words = {word for row in splits["train"] for word in row.source.split()}
            found = len(read_glove(settings.glove, words, settings.embedding_size))
            yield (
                "glove",
                "pass" if found else "fail",
                f"GloVe has {found:,} of the {len(words):,} source words.",
            )


def _check_pretrained(
    settings: PretrainedSettings, splits: Mapping[str, Sequence[Example]]
) -> Iterator[Note]:
    from headstart.models.pretrained.assembly import capacity, describe

    config, codec = describe(settings, splits["train"], seed=0)
    try:
        source, labels = codec.longest([row for rows in splits.values() for row in rows])
    except InputError as error:
        yield "spelling", "fail", str(error)
        return
    if escaped := sorted(codec.spelling.escaped):
        listed = " ".join(map(repr, escaped[:20]))
        yield (
            "spelling",
            "warn",
            f"The tokenizer cannot take {listed} as text. They are escaped, and read back exactly.",
        )
    else:
        yield "spelling", "pass", "The tokenizer spells every word."
    needed, limit = max(source, labels) if config.is_encoder_decoder else source + labels, capacity(config)
    if limit and needed > limit:
        yield (
            "lengths",
            "fail",
            f"Rows need up to {needed:,} positions, and the model has {limit:,}. Shorten them.",
        )
    elif settings.max_output_tokens and labels - codec.forced > settings.max_output_tokens:
        yield "lengths", "warn", f"Targets have up to {labels:,} pieces, more than max_output_tokens allows."
    else:
        yield (
            "lengths",
            "pass",
            f"Rows need up to {needed:,} positions" + (f" of {limit:,}." if limit else "."),
        )
