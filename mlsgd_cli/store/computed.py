"""Computed columns, as they are saved. Each is a typed tree, so that opening a model needs no parser."""

from typing import Any

from mlsgd_cli.core import Record, quoted
from mlsgd_cli.data.formula import (
    SIGNATURES,
    Call,
    ComputedColumns,
    Constant,
    Formula,
    Name,
    Reading,
    Type,
    operand_types,
    rounded_digits,
)
from mlsgd_cli.terms.date import restored_style, saved_style


def described_columns(computed: ComputedColumns) -> dict[str, Any] | None:
    formulas = {name: _described(formula) for name, formula in computed.formulas.items()}
    return {"definitions": computed.definitions, "formulas": formulas} if formulas else None


def _described(formula: Formula) -> dict[str, Any]:
    if isinstance(formula, Name):
        return {"copy": formula.column}
    assert formula.type is not None
    fields: dict[str, Any] = {"type": formula.type.value}
    if isinstance(formula, Call):
        return fields | {"function": formula.function, "operands": [*map(_described, formula.operands)]}
    if isinstance(formula, Constant):
        return fields | {"value": formula.value}
    if formula.type is Type.NUMBER:
        fields |= {"boolean": formula.is_boolean, "unit": formula.unit}
    return fields | {"column": formula.column} | (saved_style(formula.style) if formula.type is Type.DATE else {})


def restored_columns(saved: Record) -> ComputedColumns:
    formulas = saved.record("formulas")
    restored = {name: _restored_column(formulas.record(name)) for name in formulas.fields}
    return ComputedColumns(restored, saved.many("definitions", str))


def _restored_column(saved: Record) -> Formula:
    return Name(saved.one("copy", str)) if "copy" in saved.fields else _restored(saved)


def _restored(saved: Record) -> Formula:
    kind = Type(saved.one("type", str))
    if "column" in saved.fields:
        is_boolean, unit = bool(saved.optional("boolean", bool)), saved.optional("unit", str)
        return Reading(saved.one("column", str), kind, is_boolean, unit, restored_style(saved))
    if "value" in saved.fields:
        return Constant(saved.optional("value", str) if kind is Type.TEXT else saved.optional("value", float), kind)
    call = Call(saved.one("function", str), tuple(map(_restored, saved.records("operands"))), kind)
    if not _is_sound(call):
        raise ValueError(f"a computed column calls {quoted(call.function)} in a way that cannot be")
    return call


def _is_sound(call: Call) -> bool:
    wanted = operand_types(call.function, len(call.operands)) if call.function in SIGNATURES else None
    if wanted is None:
        return False
    pairs = [
        (SIGNATURES[call.function].result, call.type),
        *zip(wanted, (own.type for own in call.operands), strict=True),
    ]
    if len({found for kind, found in pairs if kind is None}) > 1 or any(
        kind not in (None, found) for kind, found in pairs
    ):
        return False
    if call.function in ("in", "like"):
        return all(isinstance(own, Constant) and own.value is not None for own in call.operands[1:])
    return call.function != "round" or rounded_digits(call) is not None
