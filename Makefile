# Needs Python 3.11+ and make. Set-up writes to standard error only, and leaves standard input alone.

PYTHON ?= python3
JOBS ?= 3
UV ?= $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
INSTALLED := .venv/.installed

export PATH := $(PATH):$(CURDIR)/.tools/bin
# Without cached bytecode each start takes twice as long, and the tests make hundreds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: chat run test test-tools eval lint bench soak install

chat: $(INSTALLED)
	@$(BIN)/hubbub chat $(ARGS)

run: $(INSTALLED)
	@$(BIN)/hubbub run --dashboard $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile $(ARGS)

test-tools: $(INSTALLED)
	@tests/support/install_tools.sh

eval: $(INSTALLED)
	$(BIN)/python tests/evals/run_scenes.py $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python tests/benchmarks/messages.py $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python tests/soak/soak.py $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml uv.lock | $(filter .tools/%,$(UV))
	@UV_PROJECT_ENVIRONMENT=.venv "$(UV)" sync --frozen --extra local </dev/null >&2
	@touch $@

# Debian ships Python's pip and venv apart, so either one will do.
.tools/uv/bin/uv:
	@echo "Installing uv into .tools/" >&2
	@if $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		$(PYTHON) -m pip install --quiet --upgrade --target .tools/uv uv; \
	else \
		$(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; \
	fi </dev/null >&2
