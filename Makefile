PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint keywords wheel-check bench clean

demo: $(VENV)/.has-report
	mkdir -p out
	$(BIN)/mlsgd train sample_data/churn.csv -o out/model --overwrite --label-col Churn --id-cols customerID \
		--reg-param 0.01 --elastic-net-param 0.5 --validation-fraction 0.2 --min areaUnderROC=0.8 \
		--report out/report.html
	$(BIN)/mlsgd evaluate out/model sample_data/churn_holdout.csv
	$(BIN)/mlsgd predict out/model sample_data/churn_tomorrow.csv -o out/scores.csv --overwrite
	head -n 5 out/scores.csv

test: $(VENV)/.has-test
	$(BIN)/pytest -n auto --dist loadgroup

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

keywords: $(VENV)/.has-lint
	$(BIN)/python tests/keywords.py

wheel-check: $(VENV)/.has-lint
	bash .ci/check-wheel $(BIN)/python

bench: $(VENV)/.has-bench
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf out $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
