PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark pins

demo: .venv/.product
	$(BIN)/shaketable demo

test: .venv/.development
	$(BIN)/pytest $(ARGS)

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
