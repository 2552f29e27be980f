"""Fuzz the readers of grammars and of lexicons, and what is built from them. It is too slow for CI.

    python -m tests.tasks.syntax.fuzz_grammars grammars 600
    python -m tests.tasks.syntax.fuzz_grammars lexicons 600

The number is seconds of CPU time. A trial fails if it raises anything but `InputError`, takes over twenty
seconds, or draws a sentence that does not parse. Each failure is printed with its trial's number, which a
third argument starts from.
"""

import logging
import re
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.syntax import Grammar
from headstart.tasks.syntax.builtin import FOLDER, LEXICONS

PIECES = [
    *"[]|=,?'\"#%\\/:+-<>(){} \t\n\r\0.é٣²ǅ\u0301\u2028\xa0’“",
    *[
        "->",
        "→",
        "[0]",
        "[.5]",
        "[999999999]",
        "[1e9]",
        "[]",
        "[+wh]",
        "[-wh]",
        "[num=?n]",
        "[num=pl]",
        "?x",
        "mod=",
        "S",
        "NP",
        "Gen",
        "'a'",
        "'.'",
        "a/b",
    ],
    *(
        "\n% start NP\n",
        "\nGen -> NP\n",
        "\nNP -> NP\n",
        "\nS -> S S\n",
        "\nN:\n",
        " \\\n",
        " | NP NP NP",
        " - ",
    ),
]


def mutate(random, text):
    """Insert, repeat, cut or move a few of the text's words, signs or lines."""
    for _ in range(random.randint(1, 3)):
        parts = re.findall(random.choice([r"\w+|\W", r"\S+|\s+", r".*\n?"]), text) or [""]
        at = random.randrange(len(parts))
        piece = random.choice([random.choice(PIECES), random.choice(parts), ""])
        parts[at : at + random.choice([0, 1, 1, 3])] = [piece * (2000 if random.random() < 0.02 else 1)]
        text = "".join(parts)
    return text


def random_grammar(random):
    """A well-formed grammar of any shape: recursive, ambiguous, deep, or with many variables."""
    size, width = random.choice([1, 2, 5, 30, 400]), random.choice([1, 2, 4, 9])
    values = [f"v{at}" for at in range(random.choice([1, 2, 6]))]
    lines = []
    for parent in range(size):
        below = range(size) if random.random() < 0.3 else range(parent + 1, min(parent + 3, size))
        for _ in range(random.randint(1, 3) if below else 0):
            features = [
                "?a",
                *(random.choice([*values, "?a", "?b", "?c", "?d", "?e"]) for _ in range(width - 1)),
            ]
            features += [each for each in features[1:] if each.startswith("?")]
            children = [f"A{random.choice(below)}[f={each}]" for each in features]
            lines.append(f"A{parent}[f=?a] -> {' '.join(children)} [{random.choice([0, 0.001, 1, 1, 9])}]")
        for value in values if not below or random.random() < 0.7 else ():
            lines.append(f"A{parent}[f={value}] -> '{random.choice('ab')}' [{random.choice([1, 30])}]")
    return "\n".join(lines)


def trial(kind, random, folder):
    path = random.choice(sorted(FOLDER.glob("*.grammar")))
    rules = path.read_text(encoding="utf-8")
    names = LEXICONS[path.name.partition(".")[0]]
    lexicon = "\n".join((FOLDER / f"{name}.lexicon").read_text(encoding="utf-8") for name in names)
    if kind == "lexicons":
        lexicon = mutate(random, lexicon)
    else:
        rules = random_grammar(random) if random.random() < 0.2 else mutate(random, rules)
    (folder / "grammar").write_text(rules, encoding="utf-8")
    (folder / "lexicon").write_text(lexicon, encoding=random.choice(["utf-8"] * 9 + ["utf-16"]))
    grammar = Grammar(folder / "grammar", folder / "lexicon")
    with suppress(InputError):
        grammar.sample(random, gen=True)
    tree = grammar.sample(random)
    sentence = " ".join(tree.words)
    assert grammar.try_parse(sentence), f"{sentence!r} was drawn, but does not parse"
    assert repr(tree)
    for noun in tree.find_all("N"):
        with suppress(InputError):
            noun.inflect(num="pl")
    grammar.parse(mutate(random, sentence))


def too_slow(*_):
    raise TimeoutError("the trial took over twenty seconds")


def main(kind, seconds, first=0):
    logging.disable()
    signal.signal(signal.SIGPROF, too_slow)
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in count(int(first)):
            if time.process_time() > float(seconds):
                break
            signal.setitimer(signal.ITIMER_PROF, 20)  # a grammar at the limits of size takes up to ten
            try:
                with suppress(InputError):
                    trial(kind, Random(number), Path(folder))
            except Exception:
                failures += 1
                print(f"trial {number}: {traceback.format_exc(limit=-5)[-1000:]}", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{number - int(first):,} trials, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
