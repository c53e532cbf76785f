PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
MODEL ?= hands
DATA ?= $(GESTURED_TEST_DATA)
BIN := $(VENV)/bin
INSTALL := install --quiet --constraint constraints.txt

.PHONY: run install test lint bench load score proto

run: $(VENV)/.serving
	$(BIN)/gestured serve $(ARGS)

install: $(VENV)/.everything

test: install
	$(BIN)/python deploy/triton/run.py --install-only
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m loadtests.bench $(ARGS)

load: install
	$(BIN)/python -m loadtests.load $(ARGS)

score: install
	$(BIN)/python training/experiments/real_video.py $(MODEL) $(DATA) runs/score $(ARGS)

proto: install
	$(BIN)/python proto/generate.py services

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.serving: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip $(INSTALL) --editable .
	touch $@

# pip takes minutes over PyTorch.
$(VENV)/.everything: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip $(INSTALL) uv
	$(BIN)/uv pip $(INSTALL) --python $(VENV) --editable '.[dev]'
	touch $@ $(VENV)/.serving
