"""The checks of a checkpoint against its data that need no weights."""

import re
from collections.abc import Iterator
from contextlib import suppress

from headstart.infra.errors import InputError
from headstart.models.hub import HubCheckpoint, most_positions
from headstart.models.kind import Note, Splits
from headstart.models.pretrained.building import limit_training, max_positions, task_tokenizer
from headstart.models.pretrained.lora import refuse_idle_adapters
from headstart.models.pretrained.modules import empty_module, is_masked, size_changes
from headstart.models.pretrained.prompts import SOURCE
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.models.pretrained.tokenizers import SubwordTokenizer
from headstart.models.scoring.scores import METHODS, method_name

_SENTENCES_AT_ONCE = 4096


def check_rows(settings: PretrainedSettings, checkpoint: HubCheckpoint, splits: Splits) -> Iterator[Note]:
    """Check the words against the tokenizer, the lengths against the positions, the prompt and what is trained."""
    sizes = size_changes(checkpoint, settings.shape)
    tokenizer = task_tokenizer(settings, checkpoint, splits.get("train", ()), seed=0)
    rows = [row for split in splits.values() for row in split]
    for marker in {row.marker for row in rows}:
        tokenizer.text(marker, "")  # refuses a marker that has no template
    try:
        source, labels = tokenizer.longest(rows)
    except InputError as error:
        yield Note("spelling", "fail", str(error))
        return
    if escaped := sorted(tokenizer.escaper.escaped):
        listed = " ".join(map(repr, escaped[:20]))
        message = f"The tokenizer cannot take {listed} as text. They are escaped, and read back exactly."
        yield Note("spelling", "warn", message)
    else:
        yield Note("spelling", "pass", "The tokenizer spells every word.")
    needed = max(source, labels) if checkpoint.config.is_encoder_decoder else source + labels
    if (limit := max_positions(checkpoint.config)) and needed > limit:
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
    if settings.prompt:
        yield _check_prompt(tokenizer)
    if settings.lora or settings.freeze:
        limit_training(settings, module := empty_module(checkpoint, sizes))
        if settings.lora:
            with suppress(RuntimeError):  # some models cannot run without weights, and are tried when built
                refuse_idle_adapters(module, settings.lora)
        counts = [(parameter.numel(), parameter.requires_grad) for parameter in module.parameters()]
        trained = sum(count for count, is_trained in counts if is_trained)
        yield Note(
            "training",
            "pass",
            f"About {trained:,} of {sum(count for count, _ in counts):,} weights are trained.",
        )


def check_sentences(
    settings: PretrainedSettings, checkpoint: HubCheckpoint, splits: Splits
) -> Iterator[Note]:
    """Check that the tokenizer keeps every word of the sentences that are scored, and that they fit the model."""
    sizes, config = size_changes(checkpoint, settings.shape), checkpoint.config
    form = task_tokenizer(settings, checkpoint, (), seed=0).sentence_format()
    limit = most_positions(empty_module(checkpoint, sizes)) if is_masked(config) else max_positions(config)
    texts = [text for rows in splits.values() for row in rows for text in row.sentences if text]
    try:
        for at in range(0, len(texts), _SENTENCES_AT_ONCE):
            form.read(texts[at : at + _SENTENCES_AT_ONCE], limit)
    except InputError as error:
        yield Note("sentences", "fail", str(error))
    else:
        method = method_name(form.shape, settings)
        yield Note("sentences", "pass", f"The model reads them all. Method {method}: {METHODS[method]}")


def _check_prompt(tokenizer: SubwordTokenizer) -> Note:
    prompts = tokenizer.exact_prompts()
    if len(set(prompts.values())) < len(prompts):
        return Note(
            "prompt",
            "warn",
            f"The prompt does not tell the markers {', '.join(prompts)} apart, so the model cannot know what a row "
            "asks for. Put {marker} in it, or give a table with a prompt for each marker.",
        )
    # A template is not escaped, so that its special tokens are meant as such.
    meant = "|".join(map(re.escape, [SOURCE, *tokenizer.inner.all_special_tokens]))
    characters = sorted({each for text in prompts.values() for each in re.sub(meant, "", text)})
    ids = tokenizer.escaper.encode_raw(characters)
    if lost := [
        each for each, found in zip(characters, ids, strict=True) if tokenizer.inner.unk_token_id in found
    ]:
        return Note(
            "prompt", "warn", f"The tokenizer reads {' '.join(map(repr, lost))} in the prompt as unknown."
        )
    return Note("prompt", "pass", f"The model reads {' or '.join(map(repr, prompts.values()))}.")
