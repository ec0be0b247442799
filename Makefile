PYTHON ?= python3
BACKEND ?= auto
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := mnexec:mininet ifconfig:net-tools ip:iproute2 ethtool:ethtool tshark:tshark \
	unshare:util-linux

.DEFAULT_GOAL := help
.PHONY: help setup packages demo test lint bench p4 corpus lock

help: ## List these targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

setup: packages $(VENV)/.installed ## Install what is missing, and the command at .venv/bin/octoplane

packages:
	@PYTHON=$(PYTHON) sh scripts/install-packages.sh $(PACKAGES)

$(VENV)/.installed: pyproject.toml requirements.lock | packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10+ is needed")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@$(BIN)/python -m compileall -q controller emulation
	@touch $@

demo: setup ## Move data through the 8-plane fabric while a link flaps and a switch reboots
	$(BIN)/octoplane run demo --backend $(BACKEND)

test: setup ## Run the tests
	$(BIN)/pytest

lint: setup ## Run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup ## Measure goodput, failover and speed against their targets
	$(BIN)/python -m benchmarks

p4: setup ## Compile p4src/ into p4src/compiled/ (needs p4c)
	$(BIN)/python -c 'from octoctl.p4rt.program import refresh_compiled as r; r()'

corpus: setup ## Record BMv2's answers to the test corpus (needs BMv2)
	$(BIN)/python -m tests.switch.record tests/switch/bmv2_answers.jsonl

lock: ## Pin the dependencies of pyproject.toml in requirements.lock (needs uv)
	uv pip compile --quiet --universal --python-version 3.10 --extra dev --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock
