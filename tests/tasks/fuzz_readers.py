"""Fuzz the readers of tables and of logical forms. It is too slow for CI.

    python -m tests.tasks.fuzz_readers tables 600
    python -m tests.tasks.fuzz_readers forms 600

The number is seconds of CPU time. A trial fails if it raises anything but `InputError`, or takes over five
seconds. Each failure is printed with its trial's number, which a third argument starts from.
"""

import logging
import random
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path

from headstart.files import read_examples, read_sources
from headstart.files.alignment import read_predictions
from headstart.infra.errors import InputError
from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from tests.files.tables import random_table

TABLE_PIECES = [
    *(bytes([byte]) for byte in b'\t,;|"\n\r {}[]:\\\0\xff\xc3\x1a#0'),
    *b"source target prediction output tags rival:a marker lang id sep=; quest IN: OUT: PAR1 null \\ud800".split(),
    *(b"IN: a OUT: b\n", b'{"a":', b'"translation":{', b"\xef\xbb\xbf", b"\xff\xfe", b"\n\n", b"\xc2\xa0"),
]
FORMS = [
    "( lambda $0 e ( and ( state:t $0 ) ( or ( a $0 ) ( b s0 ) ) ) )",
    "(lambda $0:e (and:<t*,t> (state:<s,t> $0) (loc:<lo,<lo,t>> $0 usa:co)))",
    "job ( ANS ) , \\+ ( loc ( ANS , 'north haven' ) ; title ( ANS , \"a, b\" ) )",
]
FORM_PIECES = [*"()$:,;'\"\\<> \0é", "\\+", " ( ", " ) ", "( and ", ":<", " '", "''", "f(", "$0"]


def mutate(random, data, pieces):
    """Insert, repeat, cut or swap parts of a text or of bytes."""
    for _ in range(random.randint(0, 5)):
        at = random.randint(0, len(data))
        end = at + random.choice([0, 0, 1, 5, 40, len(data)])
        piece = random.choice([random.choice(pieces), data[:0], data[random.randint(0, len(data)) :][:30]])
        data = data[:at] + piece * (3000 if random.random() < 0.01 else 1) + data[end:]
    return data


def tables(random, folder):
    name, data, settings, _ = random_table(random)
    if random.random() < 0.3:
        name = random.choice(["rows", "rows.txt", "rows.csv", "rows.json"])
    if random.random() < 0.2:
        roles = random.sample(["source", "target", "marker", "language"], random.randint(1, 2))
        settings["columns"] = {role: random.choice([1, 2, 3, "id", "NL"]) for role in roles}
    path, other = folder / name, folder / f"other-{name}"
    path.write_bytes(mutate(random, data, TABLE_PIECES))
    other.write_bytes(mutate(random, data, TABLE_PIECES))
    markers = random.choice([(), ("quest", "decl")])
    with suppress(InputError):
        read_sources(path, markers=markers)
    with suppress(InputError):
        read_examples(path, target_path=other)
    gold = read_examples(path, markers=markers, keep_rows=True, **settings)
    assert all(row.source and row.target for row in gold)
    assert len(read_predictions(other, gold, random.choice([None, None, 1, 2, 3, "MR"]), None)) == len(gold)


def forms(random, folder):
    task, form = builtin_task(random.choice(["geo", "jobs"])), random.choice(FORMS)
    gold = Example("q", mutate(random, form, FORM_PIECES))
    scores = task.judge(gold, mutate(random, random.choice([form, gold.target]), FORM_PIECES)).scores
    assert scores["exact_match"] <= scores["tree_match"]
    assert task.judge(gold, gold.target).category == "correct"
    task.warnings([gold])


def main(reader, seconds, first=0):
    logging.disable()
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for trial in count(int(first)):
            if (start := time.process_time()) > float(seconds):
                break
            try:
                with suppress(InputError):
                    {"tables": tables, "forms": forms}[reader](random.Random(trial), Path(folder))
                assert time.process_time() - start < 5, "too slow"
            except Exception:
                failures += 1
                print(f"trial {trial}: {traceback.format_exc(limit=-2)}", flush=True)
    print(f"{trial - int(first):,} trials, {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
