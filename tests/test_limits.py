"""Rows that are too large, text that another program would run, and a Python that is too old."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

import headstart
from headstart.infra.errors import InputError
from headstart.infra.executors import SlurmSettings
from headstart.training.curve import CurveFile, CurvePoint
from tests.toys import write_study


def study_with(folder, row, **tables):
    (folder / "train.tsv").write_text("a b\tb a\n")
    (folder / "dev.tsv").write_text(f"b a\ta b\n{row}\n")
    return write_study(folder, tasks={"q": {"folder": "."}}, train={"max_steps": 0}, **tables)


@pytest.mark.parametrize("row", ["a " * 2001 + "\tb", "b\t" + "a " * 10_000, "字" * 20_001 + "\tb"], ids=len)
def test_a_row_past_the_limit_is_named_before_anything_is_written(tmp_path, row):
    study = study_with(tmp_path, row)
    for target in (study, tmp_path, tmp_path / "dev.tsv"):
        assert any(each.status == "fail" and "Row 2 of" in each.message for each in headstart.check(target))
    for start in (headstart.run, headstart.plan):
        with pytest.raises(InputError, match=r"Row 2 of dev.* may have 2,000 and 20,000"):
            start(study, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_limit_holds_for_a_trained_network_and_not_for_a_function(tmp_path):
    assert "fail" not in {each.status for each in headstart.check(study_with(tmp_path, "a " * 2000 + "\tb"))}
    headstart.run(study_with(tmp_path, "a a\tb"), tmp_path / "out")
    with pytest.raises(InputError, match="Row 2 of the input has 2,001 words"):
        headstart.predict(tmp_path / "out", ["a", "a " * 2001])
    (tmp_path / "own.py").write_text("def echo(rows):\n    return ['b' for row in rows]\n")
    study = study_with(
        tmp_path, "a " * 2001 + "\tb", models={"m": {"kind": "function", "function": "own.py:echo"}}
    )
    assert not headstart.run(study, tmp_path / "function").failed


def test_a_curve_holds_no_formula_and_reads_back(tmp_path):
    points = [CurvePoint(1, "dev", "@m", tag, -0.5, 2) for tag in ("=1+1", "-past", "'=1", "'tis", "")]
    file = CurveFile(tmp_path / "curve.csv")
    file.write(points[:1])
    file.append(points[1:])
    _, *rows = csv.reader((tmp_path / "curve.csv").read_text().splitlines())
    assert [row[2:5] for row in rows] == [
        ["'@m", tag, "-0.5"] for tag in ("'=1+1", "'-past", "''=1", "'tis", "")
    ]
    assert file.read() == points


@pytest.mark.parametrize(
    "table",
    [{"options": {"qos": "a\nb"}}, {"options": {"a\nb": True}}, {"partition": "a\rb"}, {"account": "a\n"}],
)
def test_a_slurm_setting_is_one_line(table):
    with pytest.raises(ValidationError, match="a line end"):
        SlurmSettings(**table)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("old", "message"), [("python", "3.11 or later"), (".venv/bin/python", "Delete that")]
)
def test_make_refuses_an_old_python(tmp_path, old, message):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    (stand_in := tmp_path / old).parent.mkdir(parents=True, exist_ok=True)
    stand_in.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -c "import sys; sys.version_info = (3, 9); $2"\n'
    )
    stand_in.chmod(0o755)
    python = stand_in if old == "python" else sys.executable
    made = subprocess.run(["make", f"PYTHON={python}"], cwd=tmp_path, capture_output=True, text=True)
    assert made.returncode and message in made.stderr
    assert not (tmp_path / ".venv/pyvenv.cfg").exists()
