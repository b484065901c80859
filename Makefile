# Needs only Python 3.11 or newer, and make. Every target sets up .venv first.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Many tests wait on other processes, so more workers than cores still helps.
WORKERS ?= 3

.PHONY: demo test lint bench soak lock install

demo: $(INSTALLED)  ## Start three nodes, count some words, and leave the dashboard running
	@$(BIN)/python examples/demo/three_nodes.py $(DEMO)

test: $(INSTALLED)  ## All tests, or some: make test TESTS=tests/engine
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(TESTS)

lint: $(INSTALLED)  ## Style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MRJOBS_HOME=.mypy_cache/home $(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)  ## Time mrjobs beside its peers; BENCH=--help lists the choices
	$(BIN)/python -m benchmarks $(BENCH)

soak: $(INSTALLED)  ## Ten minutes of mixed jobs and random kills; SOAK=--help lists the choices
	$(BIN)/python -m benchmarks.soak $(SOAK)

lock: $(INSTALLED)  ## Make requirements.txt again, after a change to pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" pyproject.toml -o requirements.txt

install: $(INSTALLED)  ## Only set up .venv

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mrjobs needs Python 3.11 or newer: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@$(BIN)/python -m compileall -q mrjobs dashboard tasks
	@touch $@

.env:  ## New passwords for docker-compose.yml
	@umask 077 && $(PYTHON) -c 'import secrets, sys; [print(f"{name}={secrets.token_hex(24)}") for name in sys.argv[1:]]' \
		POSTGRES_PASSWORD REDIS_PASSWORD MRJOBS_JOIN_TOKEN > $@
