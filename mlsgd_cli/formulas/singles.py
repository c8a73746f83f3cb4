"""Comparing a column with a constant so that 0.2 in 32 bits, which widens to 0.200000003, equals 0.2."""

from mlsgd_cli.data import with_float32_twins
from mlsgd_cli.data.formula import COMPARISONS, Call, Constant, Formula, Reading, Type


def with_single_precision(call: Call) -> Formula:
    """Rewrite a typed comparison of numbers. Any other call is returned as it is."""
    function, (subject, *others) = call.function, call.operands
    if function in COMPARISONS and isinstance(subject, Constant):
        subject, others = others[0], [subject]
    values = [own.value for own in others if isinstance(own, Constant) and isinstance(own.value, float)]
    twins = [Constant(twin, Type.NUMBER) for twin in with_float32_twins(values)[len(values) :]]
    if not (isinstance(subject, Reading) and twins and len(values) == len(others)):
        return call
    if function == "nullif":
        return Call("nullif", (call, *twins), Type.NUMBER)
    if function in ("=", "in", "<=", ">="):
        return Call("or", (call, Call("in", (subject, *twins), Type.NUMBER)), Type.NUMBER)
    if function in ("<>", "<", ">"):
        return Call("and", (call, Call("<>", (subject, *twins), Type.NUMBER)), Type.NUMBER)
    return call
