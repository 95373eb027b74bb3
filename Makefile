PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark pins

demo: .venv/.product
	$(BIN)/shaketable demo

# These mostly wait, so more of them run at once, but not beside those that keep the cores busy. One that fails
# there may have been starved by its neighbours, so it is run again alone, and must pass then.
WAITING := tests/campaign tests/faults tests/lab tests/stress/test_services.py tests/project/test_examples.py
SHARED := --dist worksteal -m "not timed"

test: .venv/.development
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest --numprocesses 2 $(SHARED) $(addprefix --ignore ,$(WAITING))
	$(BIN)/pytest --numprocesses 4 $(SHARED) $(WAITING) || $(BIN)/pytest --last-failed --lfnf none $(WAITING)
	$(BIN)/pytest -m timed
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
