"""Hub names, against a mock of the hub on this machine."""

import hashlib
import json
import re
import shlex
import shutil
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import transformers as hf
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import load_file, save_file

import headstart
from headstart.infra.errors import InputError
from headstart.models.hub import HubCheckpoint
from headstart.models.hub_files import hub_bytes
from headstart.tasks.benchmarks import blimp
from tests.cli.test_tutorials import blocks
from tests.toys import make, write_study

NAME, OLD, NEW = "someone/tiny", "a" * 40, "b" * 40
EMBEDDINGS = "transformer.wte.weight"


class Hub(BaseHTTPRequestHandler):
    """Serves /NAME/resolve/REVISION/FILE from the folder of each commit."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        revision, _, file = self.path.removeprefix(f"/{NAME}/resolve/").partition("/")
        commit = self.server.branches.get(revision, revision)
        folder = self.server.commits.get(commit)
        found = folder and (folder / file).is_file()
        body = (folder / file).read_bytes() if found else b""
        status, code = self.server.refusals.get(file, (200 if found else 404, None))
        self.send_response(status)
        if code:
            self.send_header("X-Error-Code", code)
        elif not found:
            self.send_header(
                "X-Error-Code", "EntryNotFound" if folder or not revision else "RevisionNotFound"
            )
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """A repository with two commits. The newer has other embeddings."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    source = Path(tiny("gpt2")["checkpoint"])
    server.commits = {commit: shutil.copytree(source, tmp_path / commit) for commit in (OLD, NEW)}
    server.asked, server.refusals = [], {}
    server.branches = {"main": OLD, "step10": OLD, "step1000": NEW}
    weights = load_file(source / "model.safetensors")
    save_file(weights | {EMBEDDINGS: -weights[EMBEDDINGS]}, tmp_path / NEW / "model.safetensors")
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.utils._http.time", Mock(wraps=time, sleep=lambda seconds: None))
    hub_bytes.cache_clear()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def embeddings(hub, commit):
    return load_file(hub.commits[commit] / "model.safetensors")[EMBEDDINGS]


def test_a_revision_chooses_the_weights(hub):
    for revision, commit in [(None, OLD), ("step1000", NEW), (NEW, NEW)]:
        assert HubCheckpoint(NAME, revision).origin == commit
        model = make({"kind": "pretrained", "checkpoint": NAME, "revision": revision})
        assert torch.equal(model.network.module.get_parameter(EMBEDDINGS), embeddings(hub, commit))
    with pytest.raises(InputError, match="at revision 'step7'"):
        HubCheckpoint(NAME, "step7").load_model("AutoModel")
    with pytest.raises(InputError, match="is a folder"):
        HubCheckpoint(hub.commits[OLD], "main")


def test_a_study_goes_on_with_its_recorded_commit(hub, tmp_path):
    models = {
        "lm": {"kind": "pretrained", "checkpoint": NAME, "max_output_tokens": 2},
        "frozen": {"kind": "lstm", "hidden_size": 4, "features": {"checkpoint": NAME}},
    }
    for split in ("train", "dev"):
        (tmp_path / f"{split}.tsv").write_text(f"the yak {split}\tyak the\nhas eaten {split}\teaten has\n")
    study = write_study(tmp_path, tasks={"q": {"folder": "."}}, models=models, train={"max_steps": 0})
    headstart.run(study, tmp_path / "out")
    hub.branches["main"] = NEW
    shutil.rmtree(tmp_path / "cache")
    assert HubCheckpoint(NAME).origin == NEW

    assert not headstart.run(study, tmp_path / "out", overrides={"seeds": [0, 1]}).failed
    runs = tmp_path / "out/runs/q"
    saved = load_file(runs / "lm/seed-1/model/weights.safetensors")
    assert torch.equal(saved[f"module.{EMBEDDINGS}"], embeddings(hub, OLD))
    assert NEW not in (runs / "frozen/seed-1/run.json").read_text()
    assert len(headstart.predict(runs / "frozen/seed-0", "the yak")) == 1


@pytest.mark.parametrize("filled_by", ["headstart", "hf download"])
def test_a_cached_checkpoint_asks_the_hub_nothing(hub, filled_by):
    settings = {"kind": "pretrained", "checkpoint": NAME, "shots": 0}
    if filled_by == "headstart":
        make(settings)
    for path in hub.commits[OLD].iterdir() if filled_by == "hf download" else ():
        hf_hub_download(NAME, path.name)
    hub.asked.clear()
    assert torch.equal(make(settings).network.module.get_parameter(EMBEDDINGS), embeddings(hub, OLD))
    assert HubCheckpoint(NAME).has_safetensors() and HubCheckpoint(NAME).weight_bytes()
    assert hub.asked == []


def test_what_the_cache_lacks_is_still_fetched(hub):
    (hub.commits[OLD] / "generation_config.json").write_text('{"eos_token_id": 7}')
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(NAME, file)
    assert HubCheckpoint(NAME).end_ids() == {0, 7}
    assert HubCheckpoint(NAME).tokenizer.tokenize(" yak") == ["Ġyak"]


@pytest.mark.parametrize(
    ("file", "status", "code", "cause"),
    [
        ("config.json", 401, "GatedRepo", "gated.*hf auth login"),
        ("model.safetensors", 403, "GatedRepo", "gated.*hf auth login"),
        ("config.json", 404, "RepoNotFound", "spelling.*private"),
        ("config.json", 429, None, "rate limit"),
        ("model.safetensors", 429, None, "rate limit"),
        ("config.json", 503, None, "error 503"),
    ],
)
def test_a_refusal_of_the_hub_is_explained(hub, file, status, code, cause):
    hub.refusals[file] = status, code
    with pytest.raises(InputError, match=cause):
        HubCheckpoint(NAME).load_model("AutoModel")


def test_adapters_alone_and_a_hub_out_of_reach_are_explained(hub, monkeypatch):
    (hub.commits[OLD] / "config.json").rename(hub.commits[OLD] / "adapter_config.json")
    for name in (NAME, hub.commits[OLD]):
        with pytest.raises(InputError, match="only adapters"):
            _ = HubCheckpoint(name).config
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="cannot be reached"):
        _ = HubCheckpoint(NAME, NEW).config


@pytest.mark.parametrize("shard", ["20KB", "1GB"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_size_on_disk_is_that_of_fp32(hub, tmp_path, dtype, shard):
    module = hf.AutoModelForCausalLM.from_pretrained(hub.commits[OLD], dtype=dtype)
    module.save_pretrained(folder := tmp_path / "other", max_shard_size=shard)
    hub.commits[OLD] = folder
    for name in (NAME, folder):
        assert HubCheckpoint(name).weight_bytes() == pytest.approx(4 * module.num_parameters(), rel=0.05)
    assert not list(tmp_path.glob("cache/*/snapshots/*/*"))


def test_pickled_weights_start_no_conversion(hub, monkeypatch):
    folder = hub.commits[OLD]
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    started = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *a, **k: started.append(a))
    assert HubCheckpoint(NAME).load_model("AutoModelForCausalLM").config.model_type == "gpt2"
    assert started == []


@pytest.mark.figures
def test_the_walk_through(hub, tiny, tmp_path, monkeypatch, cli):
    """Its files and commands as printed, with tiny checkpoints, two pairs for BLiMP, and a few rows and steps."""
    page = "docs/test-a-language-model.md"
    monkeypatch.chdir(tmp_path)
    hub.branches |= {"step0": OLD, "step143000": OLD}
    with zipfile.ZipFile("blimp.zip", "w") as archive:
        row = {"sentence_good": "Yaks eat.", "sentence_bad": "Yaks eats.", "linguistics_term": "agreement"}
        archive.writestr("data/a.jsonl", "\n".join(json.dumps(row | {"UID": name}) for name in "ab"))
    monkeypatch.setattr(blimp, "fetch", lambda remotes: [tmp_path / "blimp.zip"])
    for name, text in zip(("garden.csv", "agreement.csv"), blocks(page, "csv"), strict=True):
        Path(name).write_text(text)
    gpt2 = "openai-community/gpt2", tiny("gpt2")["checkpoint"]
    for name, text in zip(("garden.toml", "pairs.toml", "questions.toml"), blocks(page, "toml"), strict=True):
        text = text.replace(*gpt2)
        text = re.sub(
            '"HuggingFaceTB/.*"', json.dumps(tiny("llama")["checkpoint"]) + "\nmax_output_tokens = 2", text
        )
        text = re.sub(
            r"\b(dev_size|test_size|gen_size|max_steps) = \d+", r"\1 = 2", text.replace("640", "16")
        )
        Path(name).write_text(text.replace("EleutherAI/pythia-70m", NAME).replace("[0, 8]", "2"))

    lines = "".join(f"{block}\n" for block in blocks(page, "sh")).replace(*gpt2).splitlines()
    garden, words, *printed = (cli(*shlex.split(line.partition(">")[0])[1:]) for line in lines if line)
    assert "suite_accuracy" in garden[1], garden
    assert list(Path("results/garden/figures").glob("*regions*.pdf"))
    assert words[1].partition("\n")[0].endswith("position,text,surprisal"), words
    assert [status for status, *_ in printed] == [0] * 5, printed
    assert "pair_accuracy" in printed[0][1] and "pair_accuracy" in printed[3][1]
    scores = {}
    for step, commit in [(0, OLD), (1000, NEW), (143000, OLD)]:
        run = Path(f"results/pairs/runs/agreement/pythia+revision=step{step}/seed-0")
        assert json.loads((run / "run.json").read_text())["origins"] == {"checkpoint": commit}
        scores[step] = (run / "predictions/test.jsonl").read_text()
    assert scores[0] == scores[143000] != scores[1000]
    assert "steps of pre-training" in Path("results/pairs/figures/blimp.sweep-revision.svg").read_text()
    report = Path("results/pairs/report.html").read_text()
    assert "paradigm=across-rc" in report and "phenomenon=agreement" in report
    assert "\nMake this a question: {source}</pre>" in Path("results/questions/report.html").read_text()
    assert not any("lora" in name for name in load_file("my-model/model.safetensors"))
