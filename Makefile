PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark pins

demo: .venv/.product
	$(BIN)/shaketable demo

# Tests that measure time have the machine to themselves.
TIMED := tests/campaign tests/faults tests/project/test_examples.py tests/project/test_practice_cloud.py

test: .venv/.development
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(addprefix --ignore ,$(TIMED))
	$(BIN)/pytest $(TIMED)
endif

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.development
	for each in benchmarks/bench_*.py; do $(BIN)/python $$each || exit; done

pins: .venv/.development
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

.venv/.product: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit("Shaketable needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.development: .venv/.product
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
