"""The choice of a device and of its kernels. `make gpu` checks their effect on a GPU."""

import pytest
import torch

from headstart.infra.errors import InputError
from headstart.models.hardware import choose_device
from headstart.models.kernels import deterministic
from tests.toys import make, write_study


def test_a_job_that_asked_for_a_gpu_does_not_fall_back_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("HEADSTART_GPU_REQUESTED", "1")
    with pytest.raises(InputError, match="asked for a GPU"):
        choose_device()
    assert choose_device("cpu").type == "cpu"


def test_cudnn_attention_is_off_only_while_a_network_computes(tiny):
    with make(tiny("gpt2")).network.computing():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("warn_only", [False, True])
def test_determinism_ends_with_its_block(warn_only):
    with deterministic(warn_only=warn_only):
        assert torch.are_deterministic_algorithms_enabled()
        assert torch.is_deterministic_algorithms_warn_only_enabled() == warn_only
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_mac_uses_its_gpu_only_if_asked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [choose_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]


def test_every_command_that_loads_a_model_takes_a_device(tiny, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    for split in ("train", "dev"):
        (tmp_path / f"{split}.tsv").write_text(f"the yak {split}\tyak the\nhas eaten {split}\teaten has\n")
    models = {"m": tiny("gpt2", max_output_tokens=2, train={"device": "cuda"})}
    study = write_study(tmp_path, tasks={"q": {"folder": "."}}, models=models, train={"max_steps": 0})
    for command in (
        ["run", study, "--out", "out"],
        ["predict", "out"],
        ["evaluate", "out", "dev.tsv"],
        ["export", "out", "new"],
    ):
        status, _, error = cli(*command, "--device", "mps", stdin="the yak")
        assert status == 2 and "no such device" in error
        assert cli(*command, "--device", "cpu", stdin="the yak")[0] == 0
