"""Editors and type checkers know each call's keywords, from the stub that building the package writes."""

import ast
import inspect

import pytest

import mlsgd
from mlsgd.sklearn import Classifier
from mlsgd_cli.settings.stub import keywords_stub

STUB = {
    node.name: {line.target.id: ast.unparse(line.annotation) for line in node.body}
    for node in ast.parse(keywords_stub()).body
    if isinstance(node, ast.ClassDef)
}


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("TrainKeywords", mlsgd.train),
        ("TuneKeywords", mlsgd.tune),
        ("PredictKeywords", mlsgd.Model.predict),
        ("EvaluateKeywords", mlsgd.Model.evaluate),
        ("DriftKeywords", mlsgd.Model.drift),
        ("ExportKeywords", mlsgd.Model.to_sql),
        ("EstimatorKeywords", Classifier),
    ],
)
def test_the_stub_lists_the_keywords_that_a_call_takes(name, call):
    parameters = inspect.signature(call).parameters.values()
    assert list(STUB[name]) == [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


@pytest.mark.parametrize(
    ("keyword", "annotation"),
    [
        ("reg_param", "float | None"),
        ("id_cols", "str | Sequence[str] | None"),
        ("min", "str | Sequence[str] | Mapping[str, float] | None"),
        ("standard_errors", "Literal['model', 'robust'] | bool | None"),
        ("validation", "Data | None"),
    ],
)
def test_a_keyword_is_typed_as_all_that_python_may_give_for_it(keyword, annotation):
    assert STUB["TrainKeywords"][keyword] == annotation
