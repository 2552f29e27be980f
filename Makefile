PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --constraint constraints.txt
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

# venv keeps the Python of a folder that exists already.
define environment
@$(PYTHON) $(NEW_ENOUGH) || { echo "headstart needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
@test ! -e $1/bin/python || $1/bin/python $(NEW_ENOUGH) || { echo "$1 has a Python before 3.11. Delete that folder." >&2; exit 1; }
$(PYTHON) -m venv $1
endef

.PHONY: quick test check bench gpu docs

quick: .venv/ready
	$(BIN)/headstart run quick --out results/quick

# Tests start many processes, and each would compile the source again where Python may not cache it.
# Three workers keep two cores busy while one of them waits for Slurm.
test: .venv/ready-dev
	@$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup $(ARGS)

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
	$(call environment,.venv)
	$(BIN)/python $(PIP) --editable .
	@touch $@

.venv/ready-dev: .venv/ready
	$(BIN)/python $(PIP) --editable '.[corpus,elmo,lora,slurm,tensorboard,dev]'
	@touch $@

# The peers get an environment of their own. Joey NMT's model needs few of the packages that it asks for.
.venv-bench/ready: pyproject.toml constraints.txt benchmarks/peers.txt
	$(call environment,.venv-bench)
	.venv-bench/bin/python $(PIP) --editable . --requirement benchmarks/peers.txt
	.venv-bench/bin/python $(PIP) --no-deps joeynmt==2.3.0
	@touch $@
