PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
SERVICES := postgres cassandra valkey valkey-cluster valkey-tls kafka kafka-sasl opensearch s3

.PHONY: demo test test-all lint drills bench pins

demo: .venv/has-product
	$(BIN)/feedloom demo $(ARGS)

# Embedded: needs no other server.
test: .venv/has-tools
	$(BIN)/pytest -q -m "not (servers or browser or slow)" $(ARGS)

# Every test, on real servers and in Chromium. None is skipped for want of one.
test-all: .venv/has-tools
	trap '$(BIN)/python scripts/services down' EXIT INT TERM; \
	$(BIN)/python scripts/services up $(SERVICES) > .venv/services && \
	TEST_SERVICES=.venv/services TEST_EVERY_SERVICE=1 $(BIN)/pytest -q $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

drills: .venv/has-tools
	$(BIN)/python -m drills $(ARGS)

bench: .venv/has-tools
	$(BIN)/python -m bench $(ARGS)

# Needs uv.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header pyproject.toml -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[all,dev,bench]"
	touch $@
