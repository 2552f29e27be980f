"""A sentence's tree without its words, and the names that it gives to spans, places and structures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

Span = tuple[int, int]

ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()  # noqa: SIM905
FROM_THE_END = ["last", *(f"{each}-last" for each in ORDINALS[1:])]
FRONT, END = "at the front", "at the end"
_DEPTH = 3  # of the deepest phrase that is named by its path


@dataclass
class _Node:
    label: str
    start: int
    end: int
    children: list["_Node"] = field(default_factory=list)


class Shape:
    """The shape of all the sentences with one tree.

    Args:
        tree: Brackets around labels, as in `(S (NP Det N ) Aux (VP V ) "." )`. With no brackets, it is the
            classes of a sentence's words.
        length: The number of words to keep, which leaves out the final punctuation.
    """

    def __init__(self, tree: str, length: int) -> None:
        self.tree, self.labels = tree, list[str]()
        stack = [_Node("", 0, length)]
        for part in tree.split():
            at = len(self.labels)
            if part == ")":
                (done := stack.pop()).end = at
                stack[-1].children += [done] * bool(done.children)
            elif part[0] == "(":
                stack.append(_Node(part[1:], at, at))
            elif at < length:
                stack[-1].children.append(_Node(part, at, at + 1))
                self.labels.append(part)
        self._root, self.parsed = stack[0], tree.startswith("(")
        while len(self._root.children) == 1 and self._root.children[0].children:
            self._root = self._root.children[0]

    @cached_property
    def structure(self) -> dict[str, str]:
        """What each of the upper phrases consists of: its parts, their parts, or for a main phrase its words."""
        found = {"the sentence": " ".join(child.label for child in self._root.children)}
        found |= {
            name: " ".join(child.label for child in node.children)
            for name, node in self._paths.items()
            if node.children
        }
        found |= {
            f"{name}, with its parts,": " ".join(
                f"[{' '.join(each.label for each in child.children)}]" if child.children else child.label
                for child in node.children
            )
            for name, node in self._paths.items()
            if node.children and name.count(" in ") == 1
        }
        return found | {
            f"{name}, word by word,": " ".join(self.labels[node.start : node.end])
            for name, node in self._paths.items()
            if node.children and node in self._root.children
        }

    @cached_property
    def spans(self) -> dict[str, Span]:
        """Every name of a stretch of words. Of two names that fit the same rows, the earlier is plainer."""
        found, length = dict(self._landmarks), len(self.labels)
        found |= {name: (node.start, node.end) for name, node in self._paths.items()}
        for names, order in ((ORDINALS[1:4], 1), (FROM_THE_END[1:3], -1)):
            for label, spans in self._by_label.items():
                found |= zip((f"the {name} {label}" for name in names), spans[::order][1:], strict=False)
        for landmark, (start, end) in self._landmarks.items():
            if end - start == 1:
                found[f"the words before {landmark}"] = 0, start
                found[f"the words after {landmark}"] = end, length
        for landmark, (start, end) in self._main_words.items():
            for label, spans in self._by_label.items():
                found |= {f"the {label} before {landmark}": span for span in spans if span[1] <= start}
                found |= {f"the {label} after {landmark}": span for span in spans[::-1] if span[0] >= end}
        for at in range(min(length, len(ORDINALS))):
            found[f"the {ORDINALS[at]} word"] = at, at + 1
            found[f"the {FROM_THE_END[at]} word"] = length - at - 1, length - at
        for size in range(2, min(length, 6)):
            found[f"the first {size} words"] = 0, size
            found[f"the last {size} words"] = length - size, length
        return {name: (start, end) for name, (start, end) in found.items() if start < end}

    @cached_property
    def places(self) -> dict[str, int]:
        """Every name of a place between words, by the position of the word after it."""
        length = len(self.labels)
        found = {FRONT: 0, END: length}
        others = {name: span for name, span in self.spans.items() if " word" not in name}
        for named in (self._landmarks, others):
            found |= {f"before {name}": start for name, (start, _) in named.items()}
            found |= {f"after {name}": end for name, (_, end) in named.items()}
        for at in range(1, min(length, len(ORDINALS))):
            found |= {f"as the {ORDINALS[at]} word": at, f"as the {FROM_THE_END[at]} word": length - at}
        return found

    @cached_property
    def span_names(self) -> dict[Span, list[str]]:
        """The names of each span, the plainest first."""
        found = defaultdict(list)
        for name, span in self.spans.items():
            found[span].append(name)
        return dict(found)

    @cached_property
    def _by_label(self) -> dict[str, list[Span]]:
        found = defaultdict(list)
        for node in _below(self._root):
            found[node.label].append((node.start, node.end))
            # A determiner and its noun move together, though few grammars make them a constituent.
            if len(head := node.children[:2]) == 2 and not any(each.children for each in head):
                found[f"{head[0].label} {head[1].label}"].append((node.start, node.start + 2))
        return found

    @cached_property
    def _landmarks(self) -> dict[str, Span]:
        first = {f"the first {label}": spans[0] for label, spans in self._by_label.items()}
        last = {f"the last {label}": spans[-1] for label, spans in self._by_label.items()}
        return first | self._main_words | last

    @cached_property
    def _main_words(self) -> dict[str, Span]:
        """Of each class of words, the one nearest the root."""
        found: dict[str, Span] = {}
        level = self._root.children if self.parsed else []
        while level:
            for node in level:
                if not node.children:
                    found.setdefault(f"the main {node.label}", (node.start, node.end))
            level = [child for node in level for child in node.children]
        return found

    @cached_property
    def _paths(self) -> dict[str, _Node]:
        if not self.parsed:
            return {}
        found = level = dict(_named(self._root.children, "the {}main {}"))
        for _ in range(_DEPTH - 1):
            level = {
                f"{name} in {outer}": child
                for outer, node in level.items()
                for name, child in _named(node.children, "the {}{}")
            }
            found = found | level
        return found


@lru_cache(1 << 13)
def shape_of(tree: str, length: int) -> Shape:
    """Return the one `Shape` that all the sentences with this tree share."""
    return Shape(tree, length)


def _below(node: _Node) -> Iterator[_Node]:
    for child in node.children:
        yield child
        yield from _below(child)


def _named(siblings: Sequence[_Node], pattern: str) -> Iterator[tuple[str, _Node]]:
    for at, node in enumerate(siblings):
        earlier = sum(other.label == node.label for other in siblings[:at])
        if earlier < len(ORDINALS):
            yield pattern.format(f"{ORDINALS[earlier]} " * bool(earlier), node.label), node
