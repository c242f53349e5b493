# Each target installs what it needs into .venv. To choose the interpreter: make PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
# Tests start thousands of processes. Where Python may not write bytecode, each would compile the source anew.
COMPILE := $(BIN)/python -m compileall -q src

.PHONY: install demo test lint docs site bench chaos stored-data constraints

install: .venv/installed

demo: .venv/installed
	$(BIN)/nightrun demo

test: .venv/installed-dev
	$(COMPILE)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal --quiet

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python -m docs.generate

site: .venv/installed-site
	$(BIN)/python -m docs.build_site

stored-data: .venv/installed-dev
	PYTHONPATH=tests $(BIN)/python -m stored_data

# Installs the newest libraries that pyproject.toml allows, and pins them.
constraints: $(BIN)/pip
	$(INSTALL) '.[dev,site]' --upgrade --upgrade-strategy=eager
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

# To choose workloads or a database: make bench ARGS="W1 W3 --database sqlite"
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# To choose the seed, the length or a database: make chaos ARGS="--seed 7 --faults 1000 --database postgresql"
chaos: .venv/installed-dev
	$(COMPILE)
	$(BIN)/python -m chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "nightrun needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-site: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[site]' --constraint constraints.txt
	@touch $@ .venv/installed

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]' --constraint constraints.txt
	@touch $@ .venv/installed
