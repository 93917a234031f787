PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: setup blender demo quick test validate lint benchmark gpu-check

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Vitriol needs Python 3.11 to 3.14: try make setup PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@

blender: setup
	$(PYTHON) -m venv .venv/blender
	.venv/blender/bin/python -m pip install --quiet --disable-pip-version-check 'bpy==5.0.1; python_version == "3.11"' 'bpy==5.3.1; python_version == "3.13"'

demo: setup
	$(BIN)/vitriol run acid --out out/demo

quick: lint
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not (slow or gpu or validate)'

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

validate: setup
	$(BIN)/pytest -q -m validate --durations 0

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: setup
	$(BIN)/python benchmarks/run.py

gpu-check: setup
	$(BIN)/python benchmarks/bundling.py $(BUNDLE)
