PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-busy-and-openstack test-busy test-openstack test-lower-bounds \
	test-waiting test-containers test-docker test-kubernetes test-timed lint benchmark pins

demo: .venv/.product
	$(BIN)/shaketable demo

# Tests that keep the cores busy run beside the OpenStack lab. Those that mostly wait follow, more of them at once.
# The longest come early, so that none of them runs alone at the end.
WAITING := tests/targets/systems tests/methods/campaign tests/engine tests/methods/search \
	tests/faults tests/combined \
	tests/methods/stress/test_services.py tests/methods/stress/test_evidence.py \
	$(addprefix tests/checkers/consistency/test_,campaigns.py leaders.py real_systems.py) \
	tests/project/test_examples.py tests/targets/test_libcloud.py tests/plugin
# OpenBLAS's idle threads spin, and the tests have no core to spare.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -p no:cacheprovider
SHARED := --dist worksteal -m "not timed and not openstack and not containers"
COVERAGE := --cov --cov-append --cov-report=

test: .venv/.development
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else ifdef SHAKETABLE_TEST_EVERYTHING
	$(BIN)/coverage erase
	$(MAKE) --keep-going test-busy-and-openstack test-waiting test-containers test-timed
	$(BIN)/coverage report
else
	$(PYTEST) --numprocesses 3 --dist worksteal --quick
endif

# The lower bounds take the place of whichever ends first.
test-busy-and-openstack:
	$(MAKE) --keep-going --jobs 2 --output-sync test-busy test-openstack test-lower-bounds

test-busy:
	$(PYTEST) --numprocesses 2 $(SHARED) $(COVERAGE) $(addprefix --ignore ,$(WAITING))

test-openstack:
	$(PYTEST) -m openstack tests/targets/test_lab.py

test-lower-bounds:
	.ci/lower-bounds

test-waiting:
	$(PYTEST) --numprocesses 3 $(SHARED) $(COVERAGE) $(WAITING)

# Each lab has a process of its own. The tests that compare a downtime with a prober's then have the machine to themselves.
test-containers:
	$(MAKE) --keep-going --jobs 2 --output-sync test-docker test-kubernetes
	$(PYTEST) -m "containers and timed"

test-docker:
	$(PYTEST) -m "containers and not kubernetes and not timed"

test-kubernetes:
	$(PYTEST) -m "kubernetes and not timed"

test-timed:
	$(PYTEST) -m "timed and not containers"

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
