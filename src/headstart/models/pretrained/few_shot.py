"""Tokenizers for a decoder-only model that is prompted and not trained, with or without a chat template."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from headstart.infra.errors import InputError
from headstart.models.pretrained.prompts import Prompt
from headstart.models.pretrained.tokenizers import CausalTokenizer
from headstart.tasks.example import Example

# A template that tells the model the date would give another prompt every day. This is Llama 3.1's default.
_DATE = datetime(2024, 7, 26)
# transformers passes only plain data to a template, so its clock is replaced by a macro.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format | replace('%-d', '%d')"
    + "".join(f" | replace('%{code}', '{_DATE.strftime('%' + code)}')" for code in "aAbBdHImMpSyY")
    + " }}{% endmacro %}\n"
)
_PLACEHOLDER = "Zzz"


class FewShotTokenizer(CausalTokenizer):
    """Puts demonstrations before each row as lines of text. An answer ends with its line, or at an end token.

    Attributes:
        last_ids: The tokens, such as ` ?\\n`, that end the line but also hold part of the answer.
    """

    def __init__(self, tokenizer: Any, prompt: Prompt, end_ids: Iterable[int]) -> None:
        super().__init__(tokenizer, prompt)
        texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        before_line_end = {token: text.partition("\n")[0] for token, text in enumerate(texts) if "\n" in text}
        if not before_line_end:
            raise InputError(
                "shots needs a tokenizer that can end a line, and this one cannot. Fine-tune it."
            )
        self.last_ids = frozenset(token for token, text in before_line_end.items() if text.strip())
        self.end_ids = frozenset({self.end, *end_ids, *before_line_end.keys() - self.last_ids})

    def decode(self, ids: Sequence[int]) -> str:
        """Return the first line of an output."""
        return " ".join(self.escaper.decode(ids).partition("\n")[0].split())

    def answers(self, examples: Sequence[Example], prompts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each target with its line end, as they are in the demonstrations."""
        return self.in_running_text(prompts, [f"{self.escaper.escape(row.target)}\n" for row in examples])


class ChatTokenizer(FewShotTokenizer):
    """Writes the demonstrations and the row as turns of the checkpoint's chat template."""

    def __init__(self, tokenizer: Any, prompt: Prompt, end_ids: Iterable[int]) -> None:
        super().__init__(tokenizer, prompt, end_ids)
        self._begin = []  # the template writes its own
        # One exchange shows what the template puts before an answer and after it.
        asked = self._render([("user", "a")])
        before, _, after = self._render([("user", "a"), ("assistant", _PLACEHOLDER)]).rpartition(_PLACEHOLDER)
        gap = before.removeprefix(asked)
        self._asked, self._gap = asked, gap if gap.isspace() else ""
        self._turn_end = after.strip().partition("\n")[0]
        first = self.escaper.encode_raw([self._turn_end])[0][:2]
        special = [token for token in first if token in tokenizer.added_tokens_decoder]
        if special and self._turn_end.startswith(text := tokenizer.convert_ids_to_tokens(special[0])):
            self._turn_end, self.end_ids = text, self.end_ids | {special[0]}
        self._ending = after[: after.index(self._turn_end)] + self._turn_end if self._turn_end else "\n"

    def text(self, marker: str, source: str) -> str:
        """Return the whole conversation up to the model's answer. `source` is already escaped."""
        escape, turns = self.escaper.escape, []
        for row in self.prompt.demonstrations:
            question = self.prompt.question(row.marker, escape(row.prompted), escape, arrow=False)
            turns += [("user", question), ("assistant", escape(row.target))]
        return self._render([*turns, ("user", self.prompt.question(marker, source, escape, arrow=False))])

    def decode(self, ids: Sequence[int]) -> str:
        """Return the first line of an output, up to the end of the turn."""
        text = super().decode(ids)
        return text.partition(self._turn_end)[0].rstrip() if self._turn_end else text

    def answers(self, examples: Sequence[Example], prompts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each target, with what the template ends a turn with."""
        texts = [self._gap + self.escaper.escape(row.target) + self._ending for row in examples]
        return self.escaper.encode_after(self._asked[-40:], texts)

    def _render(self, turns: Sequence[tuple[str, str]]) -> str:
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            text: str = self.inner.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=turns[-1][0] == "user",
                chat_template=_FIXED_CLOCK + self.inner.get_chat_template(),
                enable_thinking=False,
                thinking=False,
            )
        except TemplateError as error:
            raise InputError(f"The checkpoint's chat template refuses the prompt: {error}") from error
        # Some templates have no switch, and always open a thought.
        return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text
