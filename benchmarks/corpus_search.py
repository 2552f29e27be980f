"""Sentences per CPU-second, and peak memory, of the corpus search at 1x and 10x a corpus.

    python -m benchmarks.corpus_search en_ewt-ud-dev.conllu

The corpus is a treebank's web text, repeated. Each document gains a new word each time, since a
parser's vocabulary would otherwise stop growing and hide a leak.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.corpus.treebank import read_documents, running_text

SEARCH = "import sys; from headstart.corpus import search_corpus; search_corpus(*sys.argv[1:])"


def write_corpus(path: Path, documents: list[str], copies: int) -> None:
    with gzip.open(path, "wt", encoding="utf-8", compresslevel=1) as stream:
        for copy in range(copies):
            for number, text in enumerate(documents):
                stream.write(json.dumps({"text": text.replace(" the ", f" the x{copy}y{number} ")}) + "\n")


def measure(corpus: Path, out: Path) -> tuple[int, float, float]:
    """Sentences, CPU seconds and peak megabytes of a whole process, start-up included."""
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = subprocess.Popen([sys.executable, "-c", SEARCH, corpus, out], env=os.environ | one_thread)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The search failed.")
    sentences = json.loads((out / "summary.json").read_text(encoding="utf-8"))["sentences"]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return sentences, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("treebank", type=Path, help="a CoNLL-U file")
    parser.add_argument("--copies", type=int, default=100, help="copies of its text in the 1x corpus")
    arguments = parser.parse_args()
    documents = [running_text(document) for document in read_documents(arguments.treebank)]
    print("| Corpus | Sentences | CPU seconds | Sentences per CPU-second | Peak memory |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for scale in (1, 10):
            corpus = Path(folder, f"{scale}.json.gz")
            write_corpus(corpus, documents, scale * arguments.copies)
            sentences, seconds, megabytes = measure(corpus, Path(folder, f"out-{scale}"))
            speed = sentences / seconds
            print(f"| {scale}x | {sentences:,} | {seconds:.1f} | {speed:,.0f} | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
