# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: grade test lint bench

# A sample class; or one file, with FILE=path. Less than full marks (exit code 1) is no error here.
grade: .venv/installed
ifdef FILE
	@$(BIN)/grader check "$$FILE" || [ $$? -eq 1 ]
else
	@$(BIN)/python examples/sample_class.py build/sample >/dev/null
	$(BIN)/grader batch build/sample/download.zip --out build/sample/results \
		--gradebook build/sample/gradebook.csv --column 'Homework 3' --course build/sample/course.toml
endif

test: .venv/installed-test
	$(BIN)/pytest

lint: .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python benchmarks/peers.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
