# Every target sets up what it needs in .venv. All you need is Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
INSTALL ?= $(PIP) install
# One more than there are cores, since tests also wait.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count() + 1, 9))')
export NO_MKDOCS_2_WARNING := 1

.PHONY: demo test test-course lint docs check-docs site check-site serve check-wheel bench

demo: .venv/installed
	@$(BIN)/lamarck demo

test: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

test-course: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal tests/course

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy lamarck llm.py terminal.py labs/runner.py scripts benchmarks $(wildcard s[0-9][0-9]_* labs/l[0-9]_*)
	$(BIN)/mypy --no-explicit-package-bases site/hook.py
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python scripts/sync_docs.py
	$(BIN)/python scripts/record.py

check-docs: .venv/installed # the tests check the chapters' READMEs, as they run each script
	$(BIN)/python scripts/sync_docs.py --check README*.md site/pages/*.md
	$(BIN)/python scripts/translations.py
	$(BIN)/python scripts/record.py --check

site: .venv/installed-dev
	$(BIN)/mkdocs build --strict

check-site: .venv/installed-dev # builds a copy of its own, for an address with a sub-path
	$(BIN)/python scripts/check_site.py

serve: .venv/installed-dev
	$(BIN)/mkdocs serve

check-wheel: .venv/installed-dev
	$(BIN)/python scripts/check_wheel.py

bench: .venv/installed-dev
	$(BIN)/python benchmarks/peers.py $(ARGS)

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Lamarck needs Python 3.11+. Try: make PYTHON=python3.12")'
	@echo "Installing into .venv; this happens once."
	@$(PYTHON) -m venv .venv
	@$(INSTALL) -r requirements.txt
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	@echo "Installing the test tools into .venv."
	@$(INSTALL) -r requirements-dev.txt
	@touch $@
