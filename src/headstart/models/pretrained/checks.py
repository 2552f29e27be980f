"""The checks of a checkpoint against its data that need no weights."""

from collections.abc import Iterator

from headstart.infra.errors import InputError
from headstart.models.hub import HubCheckpoint
from headstart.models.kind import Note, Splits
from headstart.models.pretrained.building import max_positions, new_tokenizer
from headstart.models.pretrained.settings import PretrainedSettings


def check_rows(settings: PretrainedSettings, checkpoint: HubCheckpoint, splits: Splits) -> Iterator[Note]:
    """Check that the tokenizer can write every word, and that the rows fit the model's positions."""
    config, tokenizer = checkpoint.config, new_tokenizer(settings, checkpoint, splits["train"], seed=0)
    try:
        source, labels = tokenizer.longest([row for rows in splits.values() for row in rows])
    except InputError as error:
        yield Note("spelling", "fail", str(error))
        return
    if escaped := sorted(tokenizer.escaper.escaped):
        listed = " ".join(map(repr, escaped[:20]))
        message = f"The tokenizer cannot take {listed} as text. They are escaped, and read back exactly."
        yield Note("spelling", "warn", message)
    else:
        yield Note("spelling", "pass", "The tokenizer spells every word.")
    needed, limit = (
        max(source, labels) if config.is_encoder_decoder else source + labels,
        max_positions(config),
    )
    if limit and needed > limit:
        message = f"Rows need up to {needed:,} positions, and the model has {limit:,}. Shorten them."
        yield Note("lengths", "fail", message)
    elif settings.max_output_tokens and labels - tokenizer.forced > settings.max_output_tokens:
        yield Note(
            "lengths", "warn", f"Targets have up to {labels:,} pieces, more than max_output_tokens allows."
        )
    else:
        yield Note(
            "lengths", "pass", f"Rows need up to {needed:,} positions" + (f" of {limit:,}." if limit else ".")
        )
