PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python
EXPORT := $(BIN)/python app.py export
PYTEST := $(BIN)/python -m pytest -q -rfE --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: run test test-all engines test-unit golden pictures lint bench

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

pictures: .venv/installed
	$(EXPORT) near-miss -o docs/images/offloading.png
	$(EXPORT) near-miss --view explain -o docs/images/explain.png
	$(EXPORT) near-miss --passes SimplifyInference --view diff -o docs/images/diff.png
	$(EXPORT) tests/cases/boundaries/relay/residual_block.py --view boundaries -o docs/images/boundaries.png
	$(EXPORT) tests/cases/verify/relay/conv_bias_tanh.py --view numbers -o docs/images/numbers.png
	$(EXPORT) resnet18 --misses -o docs/images/steps.gif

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
