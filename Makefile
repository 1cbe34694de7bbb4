PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

EXPERIMENTS := power adaptivity unbounded_kernel peeking drift theorem comparison \
	false_alarms attribution ablation kernel_variants validity effects detection final one_stream deep_kernel

.PHONY: demo test pytest lint experiments bench docs notebooks

demo: $(VENV)/.experiments
	$(BIN)/python -m experiments.demo

test: $(VENV)/.dev
	$(MAKE) --jobs 2 lint pytest

pytest: $(VENV)/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

experiments: $(VENV)/.experiments
	for name in $(EXPERIMENTS); do $(BIN)/python -m experiments.$$name || exit 1; done

bench: $(VENV)/.bench
	$(BIN)/python -m experiments.speed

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
