PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# The parser for the PLC's function block is under the GPL, so it is a tool of the tests and no dependency.
TEST_TOOLS := blark

.PHONY: bundle demo quick test lint clean

demo: $(VENV)/.line
	$(BIN)/station demo $(ARGS)

# Tests against the clock get the machine to themselves. The rest run three at a time, with one thread each, so that one
# may wait. They share the services' lowest priority, or training would keep a page under test from every core.
# Hundreds of processes start, so the code is compiled once; and glibc keeps freed memory for the next batch or frame.
SIDE_BY_SIDE := OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456 nice -n 19
REALTIME_FILES = tests/devices tests/scenarios $(shell grep -rl --include='test_*.py' mark.realtime tests)
test: $(VENV)/.dev
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	$(BIN)/python -m compileall -q station
	$(SIDE_BY_SIDE) $(BIN)/python -m pytest -m "not realtime" -n 3 --dist loadfile --no-loadscope-reorder
	$(BIN)/python -m pytest -m realtime $(REALTIME_FILES)
endif

quick: $(VENV)/.dev
	$(SIDE_BY_SIDE) $(BIN)/python -m pytest -q -m "not slow and not realtime" -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy deploy
	$(BIN)/lint-imports

# For a station without a network. ARGS="--python 3.12" makes it for another Python than this one.
bundle: | $(BIN)/python
	$(BIN)/python deploy/bundle.py $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Station needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.line: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Station into $(VENV) (about 500 MB to download)"
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Station with PyTorch and the test tools into $(VENV) (several GB)"
	$(INSTALL) -e ".[opcua,openvino,teach,dev]" $(TEST_TOOLS)
	touch $@ $(VENV)/.line
