"""The text of --where and --compute. sqlglot parses it, and only what the language has is let through."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokens import Token, TokenType  # type: ignore[attr-defined,unused-ignore]

from mlsgd_cli.core import SettingError, flag, nearest, quoted
from mlsgd_cli.core.limits import MAX_BRACKETS, MAX_EXPRESSION_LENGTH
from mlsgd_cli.data.formula import (
    ALL_WHOLE,
    COMPARISONS,
    FUNCTIONS,
    MOST_ROUNDED_DIGITS,
    Call,
    Constant,
    Formula,
    Name,
    Type,
    operand_types,
    rounded_digits,
)

_DIALECT = "sqlite"  # Its tokens are the wanted ones: names in double quotes or backticks, and no backslash escapes.
_KEYWORDS = "AND", "OR", "NOT", "IS", "NULL", "IN", "BETWEEN", "LIKE", "CASE", "WHEN", "THEN", "ELSE", "END"
_SYMBOLS = "(", ")", ",", "+", "-", "*", "/", "==", "!=", *COMPARISONS
_OPERATORS: dict[type, str] = {
    **{exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.And: "and", exp.Or: "or"},
    **{exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="},
}
_DEFINITION = re.compile(r"""\s*(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|([^=<>!'"`(),]+?))\s*=(?!=)(.*)""", re.DOTALL)
_FUNCTION_MARK = "mlsgd_"  # Before its name, it keeps sqlglot from giving a function the rules of some engine.
_QUOTING = "A name with odd characters goes in \"double quotes\", and text in 'single' ones"
_NULL = Constant(None, None)


class _Refused(Exception):
    """Why a text is no expression."""


@lru_cache(1024)
def parse_condition(text: str) -> Formula:
    with _explained("where", text):
        return _parsed(text)


@lru_cache(1024)
def parse_definition(text: str) -> tuple[str, Formula]:
    """Parse NAME = EXPR."""
    with _explained("compute", text):
        _check_length(text)
        match = _DEFINITION.fullmatch(text)
        if match is None:
            raise _Refused("it is not NAME = EXPR")
        in_quotes, in_backticks, bare, expression = match.groups("")
        name = (in_quotes.replace('""', '"') or in_backticks.replace("``", "`") or bare).strip()
        if not name:
            raise _Refused("it has no NAME before its =")
        return name, _parsed(expression)


@contextmanager
def _explained(setting: str, text: str) -> Iterator[None]:
    try:
        yield
    except (_Refused, SettingError) as reason:
        raise SettingError(f"{flag(setting)} {quoted(text)}: {str(reason).rstrip('.')}.") from None
    except RecursionError:
        raise SettingError(f"{flag(setting)} {quoted(text)}: it is nested too deeply.") from None


def _check_length(text: str) -> None:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise _Refused(f"it has {len(text):,} characters, and the limit is {MAX_EXPRESSION_LENGTH:,}")


def _parsed(text: str) -> Formula:
    _check_length(text)
    if any(0xD800 <= ord(character) <= 0xDFFF for character in text):
        raise _Refused("it is not in UTF-8")
    dialect, source = sqlglot.Dialect.get_or_raise(_DIALECT), f"({text} )"  # A first word may be taken for a command.
    try:
        tokens = dialect.tokenize(source)
    except TokenError:
        raise _Refused("a quote or a comment is opened and never closed") from None
    _screen(tokens, source)
    try:
        (tree,) = dialect.parser().parse(tokens, source)
    except ParseError as error:
        place = error.errors[0]["highlight"] if error.errors and error.errors[0]["end_context"] else None
        raise _Refused(f"it cannot be read at {quoted(place)}" if place else "it ends too soon") from None
    return _converted(tree)


def _screen(tokens: list[Token], source: str) -> None:
    """Refuse what the language lacks. Words that are no keywords of ours become names, such as date or order."""
    if any(token.comments for token in tokens) or tokens[-1].end != len(source) - 1:
        raise _Refused("comments are not part of the language. Write two minus signs as - -")
    depth, operand = 0, None  # The operand is the last token, if an operator has to follow it.
    for token, following in pairwise(tokens[1:]):
        written = source[token.start : token.end + 1]
        is_keyword = written.upper() in (*_KEYWORDS, "TRUE", "FALSE")
        if is_keyword or written in _SYMBOLS:
            depth += (written == "(") - (written == ")")
            if depth < 0:
                raise _Refused("a bracket is closed that was never opened")
            if depth > MAX_BRACKETS:
                raise _Refused(f"it has brackets over {MAX_BRACKETS} deep, which is the limit")
            operand = written if written.upper() in (")", "END", "NULL", "TRUE", "FALSE") else None
        elif written == "." and following.token_type is TokenType.NUMBER and operand is None:
            continue
        elif operand and _is_operand(token, written):
            raise _Refused(f"there is no {quoted(f'{operand} {written}')} in the language. {_QUOTING}")
        elif not _is_operand(token, written):
            raise _Refused(f"there is no {quoted(written)} in the language. {_QUOTING}")
        elif written.upper() == "DATE" and following.token_type is TokenType.STRING:
            continue
        else:
            operand = written
            if written.isidentifier():
                _rename(token, written, is_called=following.token_type is TokenType.L_PAREN)
    if depth:
        raise _Refused("a bracket is opened and never closed")
    if len(tokens) == 2:
        raise _Refused("the expression is empty")


def _is_operand(token: Token, written: str) -> bool:
    return written.isidentifier() or written[0] in "'\"`" or token.token_type is TokenType.NUMBER


def _rename(token: Token, word: str, *, is_called: bool) -> None:
    if not is_called:
        token.token_type, token.text = TokenType.IDENTIFIER, word
    elif word.lower() in FUNCTIONS:
        token.token_type, token.text = TokenType.VAR, _FUNCTION_MARK + word.lower()
    else:
        hint = " Did you mean 'ln'?" if word.lower() == "log" else nearest(word, FUNCTIONS)
        raise _Refused(f"there is no function {quoted(word)}.{hint} There are {', '.join(FUNCTIONS)}")


def _converted(node: Any) -> Formula:
    formula = _without_negation(node)
    return Call("not", (formula,)) if node.args.get("negate") else formula


def _without_negation(node: Any) -> Formula:
    if type(node) in _OPERATORS:
        return _operation(node)
    match node:
        case exp.Column(this=exp.Identifier()) if node.name and not node.table:
            return Name(node.name)
        case exp.Literal() | exp.Null() | exp.Boolean():
            return _constant(node)
        case exp.Cast(this=exp.Literal()):
            return date_constant(node.name) or _no_date(node.name)
        case exp.Anonymous():
            return _function(node.name.removeprefix(_FUNCTION_MARK), node.expressions)
        case exp.Neg():
            operand = _converted(node.this)
            if isinstance(operand, Constant) and operand.type is Type.NUMBER:
                return Constant(0.0 - float(operand.value or 0), Type.NUMBER)
            if isinstance(operand, Constant) and is_long_id(str(operand.value)):
                return Constant(f"-{operand.value}", Type.TEXT)
            return Call("-", (Constant(0.0, Type.NUMBER), operand))
        case exp.Not():
            return Call("not", (_converted(node.this),))
        case exp.Is(expression=exp.Null()):
            return Call("is null", (_converted(node.this),))
        case exp.In() if node.expressions:
            return _membership(_converted(node.this), [*map(_converted, node.expressions)])
        case exp.Between():
            value, low, high = (_converted(node.args[key]) for key in ("this", "low", "high"))
            return Call("and", (Call(">=", (value, low)), Call("<=", (value, high))))
        case exp.Like(expression=exp.Literal(is_string=True)):
            return Call("like", (_converted(node.this), _converted(node.expression)))
        case exp.Like():
            raise _Refused("LIKE takes a pattern in single quotes")
        case exp.Case() if node.args.get("ifs"):
            return _case(node)
    if node.key in ("paren", "pos"):  # Only some releases of sqlglot have a node for a plus sign.
        return _converted(node.this)
    raise _Refused(f"there is no {quoted(node.sql().replace(_FUNCTION_MARK.upper(), ''))} in the language")


def _constant(node: Any) -> Constant:
    if isinstance(node, exp.Null):
        return _NULL
    if node.is_string or is_long_id(node.name):
        return Constant(node.name, Type.TEXT)
    try:
        number = float(node.this)
    except ValueError:
        number = math.inf
    if not math.isfinite(number):
        raise _Refused(f"{quoted(node.this)} is not a finite number")
    return Constant(number, Type.NUMBER)


def is_long_id(text: str) -> bool:
    """Whether it is a whole number that a double cannot tell from its neighbours. It is then compared as text."""
    return bool(re.fullmatch("[0-9]+", text)) and float(text) >= 2 * ALL_WHOLE


def date_constant(text: str) -> Constant | None:
    """Read a date in ISO 8601, perhaps with a time of day. Dates are compared by the clock, so it has no offset."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return None if moment.tzinfo else Constant(moment.replace(tzinfo=UTC).timestamp(), Type.DATE)


def _no_date(text: str) -> Formula:
    raise _Refused(f"{quoted(text)} is not a date such as '2024-01-31' or '2024-01-31 09:30'")


def _operation(node: Any) -> Formula:
    operator, sides = _OPERATORS[type(node)], [node.this, node.expression]
    while operator in ("+", "and", "or") and type(sides[0]) is type(node):  # A long chain would otherwise be as deep.
        sides[:1] = sides[0].this, sides[0].expression
    operands = tuple(map(_converted, sides))
    if operator in COMPARISONS:
        if any(_OPERATORS.get(type(side)) in COMPARISONS for side in sides):
            raise _Refused("comparisons do not chain. Use BETWEEN, AND or brackets")
        if _NULL in operands:
            raise _Refused("a comparison with NULL is never true. Use IS NULL or IS NOT NULL")
    return Call(operator, operands)


def _function(name: str, arguments: list[Any]) -> Formula:
    if operand_types(name, len(arguments)) is None:
        types, _, optional, repeats = FUNCTIONS[name]
        counts = (
            f"{len(types) - optional} or {'more' if repeats else len(types)}" if optional or repeats else len(types)
        )
        raise _Refused(f"{name} takes {counts} {'argument' if counts == 1 else 'arguments'}")
    call = Call(name, tuple(map(_converted, arguments)))
    if name == "round" and rounded_digits(call) is None:
        raise _Refused(f"round takes a whole number of decimals, from -{MOST_ROUNDED_DIGITS} to {MOST_ROUNDED_DIGITS}")
    return call


def _membership(value: Formula, members: list[Formula]) -> Formula:
    if _NULL in members:
        raise _Refused("IN never finds NULL. Add OR ... IS NULL")
    if all(isinstance(member, Constant) for member in members):
        return Call("in", (value, *members))
    tests = tuple(Call("=", (value, member)) for member in members)
    return Call("or", tests) if len(tests) > 1 else tests[0]


def _case(node: Any) -> Formula:
    subject = _converted(node.this) if node.this else None
    operands: list[Formula] = []
    for branch in node.args["ifs"]:
        test = _converted(branch.this)
        operands += [Call("=", (subject, test)) if subject else test, _converted(branch.args["true"])]
    return Call("case", (*operands, _converted(node.args["default"]) if node.args.get("default") else _NULL))
