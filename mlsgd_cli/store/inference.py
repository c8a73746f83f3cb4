"""Standard errors, as they are saved."""

from typing import Any

from mlsgd_cli.core import Record
from mlsgd_cli.metrics.inference import Inference, TermTest, Uncertainty


def described_inference(found: Inference) -> dict[str, Any]:
    return {
        "kind": found.kind,
        "features": list(found.features),
        "errors": [known.error for known in found.features.values()],
        "pValues": [known.p_value for known in found.features.values()],
        "intercept": found.intercept,
        "freedom": found.freedom,
        "critical": found.critical,
        "dispersion": found.dispersion,
        "deviance": found.deviance,
        "nullDeviance": found.null_deviance,
        "aic": found.aic,
        "references": found.references,
        "aliased": found.aliased,
        "separated": found.separated,
        "terms": [test.fields() for test in found.tests],
    }


def restored_inference(saved: Record) -> Inference | None:
    if not saved.fields:
        return None
    rows = zip(saved.ascending("features", int), saved.many("errors", float), saved.many("pValues", float), strict=True)
    intercept = saved.many("intercept", float)
    return Inference(
        saved.one("kind", str),
        {position: Uncertainty(error, p_value) for position, error, p_value in rows},
        Uncertainty(*intercept) if intercept else None,
        saved.optional("freedom", int),
        saved.one("critical", float),
        saved.one("dispersion", float),
        saved.one("deviance", float),
        saved.one("nullDeviance", float),
        saved.optional("aic", float),
        saved.many("references", str),
        saved.many("aliased", str),
        saved.many("separated", str),
        tuple(map(_restored_test, saved.records("terms"))),
    )


def _restored_test(saved: Record) -> TermTest:
    chi_square, p_value = saved.optional("chiSquare", float), saved.optional("pValue", float)
    return TermTest(saved.one("term", str), chi_square, saved.one("degreesOfFreedom", int), p_value)
