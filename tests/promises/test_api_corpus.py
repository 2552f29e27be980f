"""Programs that search a corpus through the documented functions and flags keep working."""

import dataclasses
import json

import pytest

import headstart
from headstart.corpus import (
    Assumptions,
    SearchSettings,
    SlurmSettings,
    estimate_examples,
    search_corpus,
)
from tests.corpus.conftest import spacy_model  # noqa: F401

TEXT = "The boy who can swim is here. Is the boy who can swim here?\nThe boy is here. Is the boy here?\n"
ASSUMED = {"training_tokens": 8000, "english_share": 0.5, "tokens_per_sentence": 10, "confidence": 0.9}


def test_estimate_examples():
    assumptions = Assumptions(**ASSUMED)
    assert (assumptions.sentences_seen, Assumptions().english_share) == (400, 0.0567)
    estimate = estimate_examples(
        pairs=0, sentences=10, subject_relatives=1, parsed=4, assumptions=assumptions
    )
    rate = estimate.pair_rate
    assert (rate.value, rate.low, rate.high) == pytest.approx((0, 0, 1 - 0.05 ** (1 / 10)))
    assert (estimate.relative_clause_rate.value, estimate.examples.value) == (0.25, 0)


@pytest.mark.usefixtures("spacy_model")
def test_search_corpus_and_its_command(tmp_path, cli):
    (file := tmp_path / "web.txt").write_text(TEXT)
    messages = []
    assert headstart.search_corpus is search_corpus
    summary = search_corpus(
        files=[file],
        out=tmp_path / "a",
        settings=SearchSettings(format="text", min_jaccard=0.2, sample_rate=1, seed=3),
        assumptions=Assumptions(**ASSUMED),
        jobs=1,
        slurm=None,
        progress=messages.append,
    )
    assert "web.txt" in messages[-1]
    assert (summary.documents, summary.sentences, summary.sampled_sentences) == (1, 4, 4)
    assert (summary.candidate_pairs, summary.equivalent_pairs, summary.equivalent_candidates) == (1, 1, 1)
    assert (summary.disambiguating_pairs, summary.single_auxiliary_pairs) == (1, 1)
    assert (summary.broken_lines, summary.cut_files, summary.warnings) == (0, [], [])
    assert summary.direct_estimate.value == 100  # one pair in four sentences, of 400 seen
    assert summary.estimate.examples.value == 400 * 1 / 4 * summary.subject_relatives / 4 > 0
    assert summary.estimate_from_candidates == summary.estimate
    assert (summary.assumptions["confidence"], summary.method["seed"]) == (0.9, 3)
    assert [each["path"] for each in summary.files] == [str(file)]

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in ASSUMED.items()]
    flags += ["--format=text", "--min-jaccard=0.2", "--sample-rate=1", "--seed=3", "--jobs=1"]
    assert cli("corpus", file, "--out", tmp_path / "b", *flags)[0] == 0
    assert json.loads((tmp_path / "b/summary.json").read_text()) == dataclasses.asdict(summary)
    assert len((tmp_path / "b/pairs.jsonl").read_text().splitlines()) == 1

    # The file is finished, so nothing is submitted.
    settings = SearchSettings(format="text", min_jaccard=0.2, sample_rate=1, seed=3)
    assert search_corpus(file, tmp_path / "b", settings=settings, slurm=SlurmSettings(cpus=2)).sentences == 4
    (cluster := tmp_path / "slurm.toml").write_text("[slurm]\ncpus = 1\n")
    for more in (["--slurm"], ["--slurm-settings", cluster]):
        assert cli("corpus", file, "--out", tmp_path / "b", *flags, *more)[0] == 0
    cluster.write_text("[slurm]\ncpus = 0\n")
    status, _, message = cli("corpus", file, "--out", tmp_path / "b", *flags, "--slurm-settings", cluster)
    assert status == 2 and "slurm.cpus" in message
