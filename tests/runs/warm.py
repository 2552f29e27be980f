"""Imported by the process from which `soak` forks its children, so that none of them has to do this."""

import gc
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch._dynamo  # noqa: F401
import transformers.models.gpt2.modeling_gpt2
import transformers.models.t5.modeling_t5  # noqa: F401

import headstart
import headstart.models.pretrained.building
import headstart.training.loop
import tests.runs.soak  # noqa: F401
from tests.shortcuts import skip_drawing, skip_syncing
from tests.toys import write_study

# A study without a network fills the caches of the checks and the report, and starts no thread of torch.
with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
    skip_drawing(patch)
    skip_syncing(patch)
    echo = {"m": {"kind": "function", "function": lambda sources: sources}}
    headstart.run(write_study(Path(name)), Path(name, "out"), overrides={"models": echo})
gc.freeze()
