PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	@scripts/need bwrap || true
	$(BIN)/probeid demo
	@echo "To have probeid on your PATH: . $(BIN)/activate"

# Four processes on any machine: many tests wait on a server, and more would crowd two cores.
# They start `probeid` hundreds of times, which is slow without bytecode.
test: .venv/installed-dev
	@scripts/need bwrap redis-server node npm git cc ip openssl
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --numprocesses 4 --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "ProbeID needs Python 3.11 or newer." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { scripts/need python3-venv && $(PYTHON) -m venv .venv; }

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
