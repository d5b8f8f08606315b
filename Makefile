PYTHON ?= python3
PEER_PYTHON ?= $(PYTHON)
SEED ?= 0
BIN := .venv/bin

.PHONY: run tools test test-full test-fast check bench bench-cards bench-console bench-fleet fresh chaos fuzz interruptions newest-agents

run: .venv/.run
	@$(BIN)/imbridge connect

TOOLS := synapse frameworks sdks whisper
TOOLS += $(if $(shell command -v npm),agents managers)
TOOLS += $(if $(shell command -v micromamba),gitea emulate matrix-client)

tools: .venv/.dev $(TOOLS:%=.tools/%/.done)

test: tools
	$(BIN)/pytest -n 3 --sample=$(SEED) $(ARGS)

# With every combination that `test` takes a sample of.
test-full: tools
	$(BIN)/pytest -n 3 $(ARGS)

# The core's logic, in process. It needs no Node, Synapse or bubblewrap.
# tests/chat/messages is left out, since it runs the real adapters. So are the cases on a runner.
FAST := access api approvals approvals_cards audit chat config control gate i18n ports store tasks text turn

test-fast: .venv/.dev
	$(BIN)/pytest -n 3 --dist worksteal $(addprefix tests/,$(FAST) test_docs.py) \
		--ignore=tests/chat/messages -k "not [remote]" $(ARGS)

check: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry imbridge adapters approvals_cards

bench: .venv/.dev .tools/agents/.done .tools/untether/.done
	$(BIN)/python -m bench.speed $(ARGS)

bench-cards: .venv/.dev
	$(BIN)/python -m bench.cards $(ARGS)

bench-fleet: .venv/.dev .tools/agents/.done
	$(BIN)/python -m bench.fleet $(ARGS)

bench-console: .venv/.dev
	$(BIN)/python -m bench.console $(ARGS)

# As root. It installs nothing on this machine.
fresh:
	tests/fresh/debian.sh

chaos: .venv/.dev .tools/synapse/.done .tools/gitea/.done
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: .venv/.dev .tools/atheris/.done
	PYTHONPATH=.tools/atheris $(BIN)/python -m tests.fuzz $(ARGS)

interruptions: .venv/.dev
	$(BIN)/python -m tests.chaos.interruptions $(ARGS)

# Not part of CI, whose results must not change with somebody else's release.
newest-agents: .venv/.dev
	mkdir -p .tools/newest
	sed -E 's/"[0-9][0-9.]*"/"latest"/' tests/tools/package.json > .tools/newest/package.json
	cd .tools/newest && npm update --no-audit --no-fund --no-package-lock
	grep -H '"version"' $$(sed -nE 's|.*"(.*)": "latest".*|.tools/newest/node_modules/\1/package.json|p' .tools/newest/package.json)
	IMBRIDGE_TEST_AGENTS=newest $(BIN)/pytest $(addprefix tests/adapters/agents/,\
		test_proof.py test_conformance.py test_mounted.py test_unasked_reads.py) $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "imbridge needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { echo "imbridge needs Python's venv module: apt install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[console]' </dev/null
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[console,matrix,desktop,voice,fleet,dev]'
	@touch $@ .venv/.run

.tools/agents/.done: tests/tools/package.json
	mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && npm install --no-audit --no-fund --no-package-lock
	@touch $@

.tools/managers/.done: tests/tools/managers/package.json tests/tools/managers/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r tests/tools/managers/requirements.txt
	cp $< $(@D) && cd $(@D) && npm install --no-audit --no-fund --no-package-lock
	@touch $@

# Another stand-in for Slack. It needs a newer Node.js than the agents do.
.tools/emulate/.done: tests/tools/emulate/package.json
	micromamba create --quiet --yes --prefix $(abspath $(@D))/node --override-channels -c conda-forge nodejs=24.16.0
	cp $< $(@D) && cd $(@D) && PATH="$$PWD/node/bin:$$PATH" npm install --ignore-scripts --no-audit --no-fund --no-package-lock
	@touch $@

# The people's side of an encrypted room. It needs that Node.js too.
.tools/matrix-client/.done: tests/tools/matrix-client/package.json | .tools/emulate/.done
	mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && PATH="$$PWD/../emulate/node/bin:$$PATH" npm install --ignore-scripts --no-audit --no-fund --no-package-lock
	@touch $@

.tools/atheris/.done: tests/tools/atheris.txt | $(BIN)/python
	$(BIN)/pip install --quiet --upgrade --target $(@D) -r $<
	@touch $@

.tools/synapse/.done: tests/tools/synapse.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	@touch $@

# From source, the Claude Agent SDK brings no CLI of its own.
.tools/frameworks/.done: tests/tools/frameworks.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-binary claude-agent-sdk -r $<
	@touch $@

.tools/whisper/.done: tests/tools/whisper.py | .venv/.dev
	$(BIN)/python -P $< $(@D)
	@touch $@

.tools/sdks/.done: tests/tools/sdks.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile -r $<
	@touch $@

.tools/gitea/.done: tests/tools/gitea.txt
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --override-channels --channel conda-forge --file $<
	@touch $@

.tools/untether/.done: bench/untether.txt
	@$(PEER_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12) and "untether needs Python 3.12 or later: make bench PEER_PYTHON=python3.12")'
	$(PEER_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $<
	@touch $@
