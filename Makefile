PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint akg

example: .venv/installed
	$(BIN)/autotile tune examples/space_to_batch.yaml
	$(BIN)/autotile export dims examples/space_to_batch.yaml

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Optional. Without it, the tests of the real AKG compiler are skipped.
akg: .venv/installed
	$(BIN)/autotile akg install

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary :all: \
		--editable '.[triton]' || echo "No Triton-Ascend for this platform: its tests will be skipped."
	touch $@ .venv/installed
