PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python
PYTEST := $(BIN)/python -m pytest -q -rfE --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: run test test-all engines test-unit golden lint bench

run: .venv/installed
	$(BIN)/python app.py $(ARGS)

test: engines
	$(PYTEST) -m "not slow" $(ARGS)

test-all: engines
	$(PYTEST) $(ARGS)

engines: .venv/installed-dev
	$(BIN)/python -m compileall -q passes viz passlens
	$(BIN)/python app.py doctor

test-unit: .venv/installed-dev
	$(BIN)/python -m pytest -q tests/unit $(ARGS)

golden: .venv/installed-dev
	PASSLENS_UPDATE_GOLDEN=1 $(PYTEST) tests/engine/test_transcripts.py \
		tests/unit/test_golden.py tests/unit/test_declarations.py tests/unit/test_json_reference.py $(ARGS)

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) -r requirements.txt
	touch $@

.venv/installed-dev: .venv/installed pyproject.toml
	$(INSTALL) --group dev
	touch $@

node_modules/installed: package-lock.json
	npm ci --no-audit --no-fund
	touch $@
