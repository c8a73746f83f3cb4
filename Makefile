PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := mlsgd_cli/kernels
IN_PARALLEL := -n auto --dist loadgroup
LOWEST := build/lowest
LOWEST_TESTS := canonical dates delta delta_log folders json_lines levels loaded_tables memory_tables \
	numerals readers s3 tables term_contract terms words

.PHONY: demo test test-all test-arrow test-lowest fuzz lint wheel-check bench clean

demo: $(VENV)/.has-report
	PATH="$(abspath $(BIN)):$$PATH" bash sample_data/demo.sh

test: $(VENV)/.has-test
	$(BIN)/pytest $(IN_PARALLEL) -m "not spark and not postgres" $(ARGS)

# With the tests that need Spark or PostgreSQL.
test-all: $(VENV)/.has-test
	$(BIN)/pytest $(IN_PARALLEL) $(ARGS)

# The tests of reading and of the matrix once more, as on a machine with no compiler.
test-arrow: $(VENV)/.has-test
	MLSGD_READER=arrow $(BIN)/pytest $(IN_PARALLEL) $(patsubst %,tests/reading/test_%.py,readers tables numerals) \
		tests/fitting/test_matrix.py

# The tests of reading and terms once more, on the lowest versions that pyproject.toml allows.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest $(IN_PARALLEL) $(LOWEST_TESTS:%=tests/*/test_%.py)

fuzz:
	mkdir -p build
	$(CC) -O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all -I$(KERNELS) \
		-o build/fuzz tests/fuzz.c -lm
	build/fuzz $(ARGS)

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel-check: $(VENV)/.has-lint
	bash .ci/check-wheel $(BIN)/python

bench: $(VENV)/.has-bench
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf out build $(VENV) $(KERNELS)/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml $(wildcard $(KERNELS)/*.[ch]) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

$(LOWEST)/.installed: pyproject.toml .ci/lowest_versions.py $(wildcard $(KERNELS)/*.[ch])
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/constraints.txt --editable ".[test-tools]"
	touch $@
