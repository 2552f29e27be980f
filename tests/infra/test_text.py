import json
import shutil
from pathlib import Path

import pytest

import headstart
from headstart.infra.text import tokens

SPLIT_NUMBERS = [
    ("3,500", "3 , 500"),
    ("3,500", "3, 500"),
    ("it costs $2.50 .", "it costs $ 2 . 50 ."),
    ("at 12:30", "at 12 : 30"),
    ("1,000,000.5", "1,000 ,000.5"),
    ("p is .05", "p is. 05"),
    ("-.5", "- . 5"),
    ("३.५", "३ . ५"),
    ("٣\u066b٤", "٣ \u066b ٤"),
]
SAME = [
    ("He paid $3,500, or 2.5%.", "He paid $ 3,500 , or 2.5% ."),
    ("in 1990, 20 left.", "in 1990 , 20 left ."),
    ("see page 3.Then stop", "see page 3 . Then stop"),
    ("hasn’t it?", "hasn't it ?"),
    ("«Да», 3。", "« Да » , 3 。"),
]


def exact_match(tmp_path, target, prediction):
    (tmp_path / "gold.tsv").write_text(f"say it\t{target}\n", "utf-8")
    (tmp_path / "out.txt").write_text(f"{prediction}\n", "utf-8")
    return headstart.score(tmp_path / "gold.tsv", tmp_path / "out.txt")["systems"][0]["metrics"][
        "exact_match"
    ]


@pytest.mark.parametrize(("one", "other"), SPLIT_NUMBERS + SAME)
def test_spacing_matters_only_inside_a_number(tmp_path, one, other):
    expected = (one, other) in SAME
    assert exact_match(tmp_path, one, other) == exact_match(tmp_path, other, one) == expected


def test_tokens():
    assert tokens("At 12:30, $3,500.25 (or .5).") == ["At", "12:30", ",", "$", "3,500.25", "(or", ".5)", "."]


def test_a_folder_that_counted_a_split_number_as_right_is_scored_again(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "promises/format-1-files/out", tmp_path / "out")
    path = out / "runs/q/m/seed-0/predictions/dev.jsonl"
    first, *rest = path.read_text().splitlines()
    row = json.loads(first) | {"target": "3,500", "prediction": "3 , 500"}
    assert row["scores"]["exact_match"] == 1
    path.write_text("\n".join([json.dumps(row), *rest]) + "\n")
    assert headstart.rebuild_report(out).mean("q", "m", "dev") == pytest.approx(2 / 3)
    assert "norm:nfc+punct+numbers+cased" in (out / "report.html").read_text("utf-8")
