import re
import shutil
import subprocess

import pytest

from headstart.report.table import Table

LONG = "t5-small+features.weights=pretrained+learning_rate=0.0003"
SCORE = "0.123 [0.10, 0.15]"
NOTES = ["(1) unequal training: learning_rate 0.0003 against 0.005, max_steps 50 against 500. " * 3, LONG * 2]
COMPARISON = [
    LONG,
    f"{LONG} (random twin)",
    "challenge exact_match",
    "-0.123 [-0.20, +0.05]",
    "< 0.001",
    "0.5",
    "(1)",
]
TABLES = [
    (219, Table("", ["model", "seeds", "test exact_match"], [["lstm", "5", SCORE]], NOTES)),
    (
        455,
        Table(
            "",
            ["model", "seeds", *["challenge exact_match"] * 5],
            [["t5-small-random", "5", *[SCORE] * 5]],
            NOTES,
        ),
    ),
    (
        455,
        Table(
            "",
            ["model", "against", "score", "difference", "p", "corrected p", "caveats"],
            [COMPARISON],
            NOTES,
            3,
        ),
    ),
    (455, Table("", ["tag", *[LONG] * 14], [["W" * 90, *[SCORE] * 14]])),
    (219, Table("", ["a_b", "n"], [["[x] <b> | \\ 5% $_ ~ ^ # & { *\x1b Größe", "1"]])),
]


def test_text_stays_text_in_every_form_of_table():
    table = Table("", ["a_b", "n"], [["[x] <b> | \\ 5% $_\x1b", "1"]])
    assert (
        r"{[}x{]} \textless{}b\textgreater{} \textbar{} \textbackslash{} 5\% \$\_\textbackslash{}x1b"
        in table.latex()
    )
    assert table.markdown().splitlines()[::2] == ["| a_b | n |", r"| [x] \<b\> \| \\ 5% \$\_\\x1b | 1 |"]
    assert "[x] &lt;b&gt;" in table.html()
    assert "\x1b" not in str(table)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
@pytest.mark.parametrize("font", ["", r"\usepackage{times}"])
def test_tables_fit_a_column_or_a_page_in_real_latex(tmp_path, font):
    body = ""
    for at, (_, table) in enumerate(TABLES):
        (tmp_path / f"{at}.tex").write_text(table.latex(), encoding="utf-8")
        body += rf"\sbox0{{\input{{{at}}}}}\typeout{{WIDTH \the\wd0}}"
    preamble = rf"\documentclass[11pt]{{article}}\usepackage{{booktabs}}{font}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    widths = [float(each) for each in re.findall(r"WIDTH ([\d.]+)pt", log)]
    assert "Overfull" not in log
    for (limit, table), width in zip(TABLES, widths, strict=True):
        assert width <= limit
        assert table.latex().startswith(f"% At most {limit} pt")
