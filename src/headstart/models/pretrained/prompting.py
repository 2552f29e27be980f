"""Few-shot prompts for a decoder-only model that is not trained."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headstart.infra.storage import write_json
from headstart.models.pretrained.tokenizers import ARROW, CausalTokenizer, prefixed
from headstart.tasks.example import Example

_FILE = "demonstrations.json"


class FewShotTokenizer(CausalTokenizer):
    """Puts demonstrations before each row: as turns of the chat template if there is one, or else as lines.

    An answer ends at the end token or at the end of its line.
    """

    def __init__(self, tokenizer: Any, demonstrations: Sequence[Example], ends: Sequence[int]) -> None:
        super().__init__(tokenizer)
        self._demonstrations = [Example(row.source, row.target, row.marker) for row in demonstrations]
        self._chat = bool(tokenizer.chat_template)
        self.end_ids = frozenset({self.end, *ends})
        if not self._chat:
            self.end = self.escaper.encode_raw(["a\n"])[0][-1]
        spelt = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        self.end_ids |= {token for token, text in enumerate(spelt) if "\n" in text and not text.strip()}

    def decode(self, ids: Sequence[int]) -> str:
        """Return the first line of an output."""
        # A piece such as ".\n" ends the line too, but holds part of the answer.
        return " ".join(self.escaper.decode(ids).partition("\n")[0].split())

    def prompts(self, examples: Sequence[Example]) -> list[list[int]]:
        """Return the ids of the demonstrations and each source."""
        escape = self.escaper.escape
        pairs = [(escape(prefixed(row)), escape(row.target)) for row in self._demonstrations]
        questions = [escape(prefixed(example)) for example in examples]
        if not self._chat:
            lines = "".join(f"{source}{ARROW} {target}\n" for source, target in pairs)
            return [
                self._begin + ids
                for ids in self.escaper.encode_raw([lines + each + ARROW for each in questions])
            ]
        turns = [
            {"role": role, "content": text}
            for pair in pairs
            for role, text in zip(("user", "assistant"), pair, strict=True)
        ]
        chats = [[*turns, {"role": "user", "content": question}] for question in questions]
        return self.escaper.encode_raw(
            self.inner.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
        )

    def answers(self, examples: Sequence[Example]) -> list[list[int]]:
        """Return the ids of each target, with the token that ends an answer."""
        if not self._chat:
            return super().answers(examples)
        return [[*ids, self.end] for ids in self.escaper.encode([example.target for example in examples])]

    def save(self, folder: Path) -> None:
        """Write the tokenizer's files and the demonstrations."""
        super().save(folder)
        write_json(folder / _FILE, [dataclasses.asdict(row) for row in self._demonstrations])


def saved_demonstrations(folder: Path) -> list[Example]:
    """Return the demonstrations that `save` wrote."""
    rows = json.loads((folder / _FILE).read_text(encoding="utf-8"))
    return [Example(row["source"], row["target"], row["marker"]) for row in rows]
