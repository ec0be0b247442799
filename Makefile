PYTHON ?= python3
BACKEND ?= auto
PORT ?= 8791
LINK ?= nic0 p0-t0-0
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := mnexec:mininet ifconfig:net-tools ip:iproute2 ethtool:ethtool tshark:tshark \
	unshare:util-linux
# Ubuntu's Chromium is a snap, which a test run should not install.
BROWSER_PACKAGE := $(if $(shell grep -x ID=debian /etc/os-release 2>/dev/null),chromium:chromium)
VAGRANT := cd vagrant && PORT=$(PORT) vagrant

.DEFAULT_GOAL := help
.PHONY: help setup installed packages demo live paper test lint bench chaos incast soak p4 corpus lock \
	vm-up vm-demo vm-test vm-live vm-wireshark vm-halt

help: ## List these targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 14

setup: installed ## Install what is missing and .venv/bin/octoplane, and compile the transport
	@PYTHON=$(PYTHON) sh scripts/install-packages.sh Python.h:python3-dev
	@$(BIN)/octoplane accelerate || echo "Going on with the transport interpreted."

installed: packages $(VENV)/.installed

packages:
	@PYTHON=$(PYTHON) sh scripts/install-packages.sh $(PACKAGES)

$(VENV)/.installed: pyproject.toml requirements.lock | packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10+ is needed")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@$(BIN)/python -m compileall -q controller emulation
	@touch $@

demo: installed ## Move data through the 8-plane fabric while a link flaps and a switch reboots
	$(BIN)/octoplane run demo --backend $(BACKEND)

live: installed ## Keep a lab up, with a browser page to break and repair it from
	$(BIN)/octoplane up --backend $(BACKEND) --port $(PORT) --open

paper: setup ## Run the published MRC experiments and set our figures beside theirs
	$(BIN)/octoplane paper

test: setup ## Run the tests
	@PYTHON=$(PYTHON) sh scripts/install-packages.sh $(BROWSER_PACKAGE)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: installed ## Run ruff, mypy and the check of the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup ## Measure goodput, failover and speed against their targets
	$(BIN)/python -m benchmarks

chaos: setup ## Run 1,000 seeded fault schedules and 1,000 healthy fabrics on virtual time
	$(BIN)/python -m benchmarks.chaos

incast: setup ## Sweep incasts from 7:1 to 1,023:1 against their ideal times
	$(BIN)/python -m benchmarks.incast

soak: setup ## Keep a lab up for ten minutes under random faults, watching memory and disk
	$(BIN)/python -m benchmarks.soak

p4: installed ## Compile p4src/ into p4src/compiled/ (needs p4c)
	$(BIN)/python -c 'from octoctl.p4rt.program import refresh_compiled as r; r()'

corpus: installed ## Record BMv2's answers to the test corpus (needs BMv2)
	$(BIN)/python -m tests.dataplane.switch.record tests/dataplane/switch/bmv2_answers.jsonl

lock: ## Pin the dependencies of pyproject.toml in requirements.lock (needs uv)
	uv pip compile --quiet --universal --python-version 3.10 --extra dev --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock

vm-up: ## Start the VM, which has p4c and BMv2 (needs Vagrant)
	$(VAGRANT) up

vm-demo: vm-up ## Run the demo in the VM; results appear in runs/
	$(VAGRANT) ssh -c 'make -C /octoplane demo'

vm-test: vm-up ## Run the tests in the VM
	$(VAGRANT) ssh -c 'make -C /octoplane test'

vm-live: vm-up ## Keep a lab up in the VM, with its page on this machine's loopback
	export TUNNEL=1; $(VAGRANT) ssh -c 'cd /octoplane && octoplane up --port $(PORT)'

vm-wireshark: ## Show LINK of the VM's running lab in this machine's Wireshark
	$(VAGRANT) ssh --no-tty -c 'octoplane capture $(LINK)' | \
		wireshark -X lua_script:$(CURDIR)/emulation/octoplane/wire/mrc.lua -k -i -

vm-halt: ## Stop the VM
	$(VAGRANT) halt
