# The first of these that the pinned packages have wheels for.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# The slow tests run in CI, and with LONG_TESTS=1.
CHOICE := $(if $(CI)$(LONG_TESTS),,-m "not slow")

.PHONY: run test lint bench

run: .venv/has-server
	$(BIN)/chunkserve serve $(ARGS)

# Compiled first, so that the tests' processes do not each compile the same kernels.
test: .venv/has-test
	$(BIN)/python -m chunkserve.compiler.loading
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(CHOICE) $(ARGS)

lint: .venv/has-test node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/gdlint clients/godot tests/engines
	npm run --silent lint

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

node_modules: package.json
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	touch $@

.venv/pyvenv.cfg:
	$(if $(PYTHON),,$(error chunkserve needs Python 3.11 to 3.14: install one, name it with PYTHON=, or use Docker))
	$(if $(filter Darwin-x86_64,$(shell uname -s)-$(shell uname -m)),$(error Numba has no wheels for Intel Macs: use Docker))
	$(PYTHON) -m venv .venv

.venv/has-server: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/has-test .venv/has-bench: .venv/has-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	touch $@
