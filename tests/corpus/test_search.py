import gzip
import json
import os
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from headstart.cli.corpus import corpus
from headstart.corpus import Assumptions, SearchSettings, parts, search_corpus
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors import SlurmSettings
from tests.corpus.examples import DISAMBIGUATING, LINEAR, NOT_EQUIVALENT
from tests.corpus.treebank import running_text

pytestmark = pytest.mark.usefixtures("spacy_model")


def write(path, documents):
    path.write_bytes(gzip.compress("".join(json.dumps({"text": text}) + "\n" for text in documents).encode()))
    return path


def outputs(out):
    return [(out / name).read_text(encoding="utf-8") for name in ("summary.json", "pairs.jsonl")]


@pytest.fixture
def files(tmp_path):
    groups = {"a": DISAMBIGUATING, "b": LINEAR}
    return [write(tmp_path / f"{name}.json.gz", map(" ".join, pairs)) for name, pairs in groups.items()]


def command(*arguments):
    app = typer.Typer()
    app.command()(corpus)
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_planted_pairs_are_all_found_and_classified(tmp_path, treebank):
    documents = [running_text(document) for document in treebank]
    expected = []
    for n, pair in enumerate(DISAMBIGUATING + LINEAR + NOT_EQUIVALENT):
        first, second = pair[::-1] if n % 3 == 2 else pair
        documents[7 * n] += f"\nWe talked. {first} {second} {documents[7 * n + 1]}"
        if pair not in NOT_EQUIVALENT:
            expected.append((7 * n + 1, first, second, pair in DISAMBIGUATING))
    search_corpus(write(tmp_path / "web.json.gz", documents), tmp_path / "out")
    summary, pairs = outputs(tmp_path / "out")
    rows = [row for row in map(json.loads, pairs.splitlines()) if row["equivalent"]]
    assert [(row["line"], row["first"], row["second"], row["disambiguating"]) for row in rows] == expected
    counts = [json.loads(summary)[name] for name in ("documents", "equivalent_pairs", "disambiguating_pairs")]
    assert counts == [len(documents), len(expected), len(DISAMBIGUATING)]


def test_a_transcript_that_an_earlier_release_counted_as_text_is_searched_again(tmp_path):
    (tmp_path / "a.cha").write_text(
        "".join(f"*MOT:\t{text}\n%mor:\tx\n" for text in DISAMBIGUATING[0]), "utf-8"
    )
    (tmp_path / "b.txt").write_text("One.\n")
    files = [tmp_path / "a.cha", tmp_path / "b.txt"]
    search_corpus(files, tmp_path / "out")
    for part in tmp_path.glob("out/parts/*.json"):
        saved = json.loads(part.read_text())
        del saved["raw"]
        part.write_text(json.dumps(saved | {"counts": saved["counts"] | {"sentences": 100}}))
    summary = search_corpus(files, tmp_path / "out")
    assert (summary.sentences, summary.disambiguating_pairs) == (2 + 100, 1)


def test_pairs_cross_lines_but_not_documents(tmp_path):
    declarative, question = DISAMBIGUATING[0]
    (tmp_path / "a.txt").write_text(f"{declarative}\n{question}\n\n{declarative}\n", encoding="utf-8")
    found = search_corpus(
        [tmp_path / "a.txt", write(tmp_path / "b.gz", [question, declarative])], tmp_path / "o"
    )
    assert (found.documents, found.sentences, found.candidate_pairs, found.equivalent_pairs) == (4, 5, 1, 1)


def test_the_estimates_follow_from_the_counts(tmp_path):
    text = "The boy who can swim is here. Is the boy who can swim here? It rained. We left."
    found = search_corpus(
        write(tmp_path / "a.gz", [text]),
        tmp_path / "out",
        settings=SearchSettings(sample_rate=1),
        assumptions=Assumptions(training_tokens=1600, english_share=1, tokens_per_sentence=10),
    )
    assert (found.sampled_sentences, found.subject_relatives) == (4, 2)
    assert found.estimate.examples.value == 160 * (1 / 4) * (2 / 4)
    assert found.estimate_from_candidates.examples.value == 0
    assert found.direct_estimate.value == 160 / 4


def test_workers_give_the_same_bytes(tmp_path, files):
    for jobs in (1, 2):
        search_corpus(files, tmp_path / str(jobs), settings=SearchSettings(sample_rate=0.5), jobs=jobs)
    assert outputs(tmp_path / "1") == outputs(tmp_path / "2")


def test_slurm_gives_the_same_bytes(tmp_path, files, slurm):
    for name, cluster in (("here", None), ("there", SlurmSettings())):
        search_corpus(files, tmp_path / name, settings=SearchSettings(sample_rate=0.5), slurm=cluster)
    assert outputs(tmp_path / "here") == outputs(tmp_path / "there")


def test_a_failed_file_gives_no_summary_and_only_it_is_tried_again(tmp_path, files, monkeypatch):
    scan, scanned = parts.scan, []

    def fail_first(file, *rest):
        scanned.append(file.path)
        if len(scanned) == 1:
            raise OSError("disk trouble")
        return scan(file, *rest)

    monkeypatch.setattr(parts, "scan", fail_first)
    with pytest.raises(HeadstartError, match=r"a\.json\.gz: OSError: disk trouble"):
        search_corpus(files, tmp_path / "out")
    assert not (tmp_path / "out" / "summary.json").exists()
    os.utime(files[1], ns=(0, 0))
    found = search_corpus(files, tmp_path / "out", assumptions=Assumptions(english_share=1))
    assert scanned == [*files, files[0]]
    assert found.equivalent_pairs == len(DISAMBIGUATING + LINEAR)


def test_changes_are_refused(tmp_path):
    file, other, out = tmp_path / "a.txt", write(tmp_path / "b.gz", ["Hello."]), tmp_path / "out"
    file.write_text("One.")
    search_corpus(file, out)
    for named in (file, other):
        with pytest.raises(InputError, match="seed was 0 and is now 1"):
            search_corpus(named, out, settings=SearchSettings(seed=1))
    file.write_text("Two.")
    os.utime(file, ns=(0, 0))
    with pytest.raises(InputError, match=r"a\.txt has changed"):
        search_corpus(file, out)


def test_a_cut_file_gives_status_1_and_no_estimate_until_it_is_whole(tmp_path, files, cli):
    whole, out = files[1].read_bytes(), tmp_path / "out"
    files[1].write_bytes(whole[:-8])
    for _ in range(2):
        status, printed, errors = cli("corpus", *files, "--out", out)
        assert (status, printed, (out / "summary.json").exists()) == (1, "", False)
        assert "b.json.gz is incomplete" in errors
    files[1].write_bytes(whole)
    assert cli("corpus", *files, "--out", out)[0] == 0


def test_the_partial_counts_that_an_earlier_release_saved_are_not_used(tmp_path, files):
    expected = search_corpus(files[0], tmp_path).sentences
    (part,) = tmp_path.glob("parts/*.json")
    saved = json.loads(part.read_text())
    part.write_text(json.dumps(saved | {"cut": "it ends early", "counts": {"sentences": 1}}))
    assert search_corpus(files[0], tmp_path).sentences == expected > 1


def test_the_command_prints_results(tmp_path, files):
    result = command(*files, "--out", tmp_path / "out")
    assert f"disambiguating pairs {len(DISAMBIGUATING)} " in " ".join(result.stdout.split())
    summary = json.loads(outputs(tmp_path / "out")[0])
    defaults = summary["method"] | summary["assumptions"]
    assert defaults.items() >= (SearchSettings().model_dump() | Assumptions().model_dump()).items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.json.gz"], "named 2 times"),
        (["nothing.txt"], "does not exist"),
        (["."], "is a folder"),
        (["--english-share", "5.67"], "--english-share: "),
        (["--format", "csv"], "--format: "),
        (["--slurm-settings", "cluster.toml"], "cluster.toml: slurm has no setting 'memory'. Did you mean"),
        (["--out", "b.json.gz"], "as the output folder"),
    ],
)
def test_bad_usage(tmp_path, files, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cluster.toml").write_text("[slurm]\nmemory = 4\n")
    error = command("a.json.gz", "--out", "out", *arguments).exception
    assert isinstance(error, InputError)
    assert message in str(error)


def test_parsing_does_not_load_torch():
    program = (
        "import sys, headstart.corpus.parsing as parsing; assert 'spacy' not in sys.modules; "
        "parsing.subject_relatives(['It is.']); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("damage", [lambda text: "", lambda text: text.replace("true", "null")])
def test_damaged_pairs_of_a_part_are_searched_for_again(tmp_path, files, damage):
    search_corpus(files, out := tmp_path / "out")
    expected, part = outputs(out), min(out.glob("parts/*.pairs.jsonl"))
    part.write_text(damage(part.read_text()))
    search_corpus(files, out)
    assert outputs(out) == expected
