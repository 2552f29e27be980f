PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --constraint constraints.txt

.PHONY: quick test check bench gpu docs

quick: .venv/ready
	$(BIN)/headstart run quick --out results/quick

test: .venv/ready-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup $(ARGS)

check: .venv/ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-bench/ready
	@.venv-bench/bin/python -m benchmarks $(ARGS)

gpu: .venv/ready-dev
	@HF_HUB_OFFLINE=1 HF_HUB_DISABLE_PROGRESS_BARS=1 $(BIN)/python -m benchmarks.gpu

docs: .venv/ready-dev
	$(BIN)/mkdocs build --strict

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) --editable .
	@touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/python $(PIP) --editable '.[corpus,elmo,lora,slurm,tensorboard,dev]'
	@touch $@

# The peers get an environment of their own. Joey NMT's model needs few of the packages that it asks for.
.venv-bench/ready: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(PIP) --editable . --requirement benchmarks/peers.txt
	.venv-bench/bin/python $(PIP) --no-deps joeynmt==2.3.0
	@touch $@
