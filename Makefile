PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PEER := $(VENV)/evidently
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 -q

EXPERIMENTS := power adaptivity unbounded_kernel peeking drift theorem comparison \
	false_alarms attribution ablation kernel_variants validity gate effects detection final one_stream deep_kernel

.PHONY: demo test test-slow pytest lint experiments bench peers docs notebooks

demo: $(VENV)/.experiments
	$(BIN)/python -m experiments.demo

test: $(VENV)/.dev
	$(MAKE) --jobs 2 lint pytest

test-slow: $(VENV)/.dev
	$(PYTEST) --dist worksteal -m slow

pytest: $(VENV)/.dev
	$(PYTEST) --dist loadfile --no-loadscope-reorder -m "not slow"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

experiments: $(VENV)/.experiments
	for name in $(EXPERIMENTS); do $(BIN)/python -m experiments.$$name || exit 1; done

bench: $(VENV)/.bench peers
	$(BIN)/python -m experiments.speed

peers: $(VENV)/.experiments $(PEER)/installed
	$(BIN)/python -m experiments.peers --python $(PEER)/bin/python

# evidently needs pandas 2, and betjax pandas 3.
$(PEER)/installed: | $(BIN)/python
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/python -m pip install --quiet "evidently>=0.7,<0.8" "pandas<3"
	touch $@

docs: $(VENV)/.docs
	$(BIN)/mkdocs build

notebooks: $(VENV)/.notebooks
	$(BIN)/python notebooks/execute.py notebooks/*.ipynb

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each group of optional dependencies in pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
