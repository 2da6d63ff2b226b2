# Each target sets up what it needs in .venv. Choose the interpreter with `make test PYTHON=python3.13`.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= $(shell $(BIN)/python -c 'import os; print(min(max(os.cpu_count() or 2, 2), 8))')

.PHONY: help demo test check bench accuracy models docs baselines
# Two pips at once would spoil the environment.
.NOTPARALLEL:

help:
	@echo "make demo       run a broker, the agent and two simulated plants"
	@echo "make test       run the tests; ARGS goes to pytest"
	@echo "make check      check style, types and imports"
	@echo "make bench      measure speed and memory"
	@echo "make accuracy   score the shipped models"
	@echo "make models     retrain the shipped models"
	@echo "make docs       rewrite the command reference and the schemas"
	@echo "make baselines  add torch, for the papers' neural networks and their test"

demo: $(VENV)/extra-demo
	@$(BIN)/fcwatch demo $(ARGS)

# Each worker is a process of its own, so a BLAS thread pool would only compete with the others.
test: $(VENV)/extra-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal $(ARGS)

check: $(VENV)/extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/extra-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

accuracy: $(VENV)/extra-dev
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

models: $(VENV)/extra-train
	$(BIN)/fcwatch train pemfc --out fcwatch/models/pemfc.onnx
	$(BIN)/fcwatch train sofc --out fcwatch/models/sofc.onnx

docs: $(VENV)/extra-dev
	$(BIN)/python -m tests.docs.generate

baselines: $(VENV)/extra-baselines

$(VENV)/extra-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing fcwatch[$*] in $(VENV)"
	@$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "fcwatch needs Python 3.11 or later; name it with PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
