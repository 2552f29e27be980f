import json
import shutil

import pytest

import headstart
from headstart.report.browser import marked
from tests.shortcuts import skip_report
from tests.toys import LSTM, write_study

pytestmark = pytest.mark.figures

HOSTILE = "</script><script>alert(1)</script> <unk>"


def test_differences_are_marked_word_by_word():
    assert marked("has the yak that read eaten ?", "hasn't the yak that read has eaten?") == [
        ("missing", "has"),
        ("extra", "hasn't"),
        ("same", "the yak that read"),
        ("extra", "has"),
        ("same", "eaten ?"),
    ]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    task = {"use": "question-en", "train_size": [20, 40], "dev_size": 8, "test_size": 8, "gen_size": 8}
    study = write_study(
        folder, baseline="m", tasks={"q": task}, models={"m": LSTM, "n": LSTM | {"kind": "gru"}}
    )
    with pytest.MonkeyPatch.context() as patch:
        skip_report(patch)
        headstart.run(study, folder / "out")
    path = folder / "out/runs/q+train_size=20/n/seed-0/predictions/gen.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rows[0]["prediction"], rows[1]["prediction"] = HOSTILE, rows[1]["rivals"]["move-first"]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    headstart.rebuild_report(folder / "out")
    return folder / "out"


def test_figures_and_tables_are_files_too(out):
    for name in ("q.efficiency", "q+train_size=20.curves", "q+train_size=20.checkpoints"):
        assert (out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert b"<svg" in (out / f"figures/{name}.svg").read_bytes()
    assert r"gen main\_aux" in (out / "tables/q+train_size=20.scores.tex").read_text()
    assert "| baseline needs |" in (out / "tables/q.head-start.md").read_text()


def test_the_page_works_in_a_browser_without_a_network(out):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        faults, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert page.locator("h2").all_inner_texts()[:3] == [
            "Findings",
            "What the models were asked",
            "Contents",
        ]
        links = [link.get_attribute("href") for link in page.locator("nav a").all()]
        assert len(links) > 6 and all(page.locator(link).count() == 1 for link in links)
        source = page.locator(".sample td").first.inner_text()
        outputs = [
            " ".join(row.locator("td").first.inner_text().split()) for row in page.locator(".sample tr").all()
        ]
        rules = ("move-main", "move-first", "move-last")
        assert page.locator(".sample th").all_inner_texts() == ["Input", *rules, "m", "n"]
        assert outputs[1:4] == [headstart.transform("question-en", [source], rule=rule)[0] for rule in rules]
        assert page.inner_text("#count") == "15 of 128 shown"
        for name, value in (
            ("task", "q+train_size=20"),
            ("model", "n"),
            ("split", "gen"),
            ("tag", "rc-on-subject"),
        ):
            page.select_option(f"select[name={name}]", value)
        assert page.inner_text("#count") == "8 of 8 shown"
        assert HOSTILE in page.locator("#examples ins").all_inner_texts()
        page.select_option("select[name=category]", "move-first")
        assert page.locator("#examples li").count() == 1
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [(out / "report.html").as_uri()]
