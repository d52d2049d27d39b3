"""The tool `calculate`. It works in fractions, so that 0.1 + 0.2 is 0.3 and no digit of a large product is lost."""

import ast
import math
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from hubbub.kernel import tool
from hubbub.schemas import ToolError

MAX_EXPRESSION = 1000
MAX_BITS = 10_000  # about 3,000 digits
DIGITS = 30

_SIGNS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "（": "(", "）": ")", "^": "**", "\n": " "})
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!,?\d)")
_PERCENT = re.compile(r"([\d.]+)(?! % ?[-+]\d) ?%(?! *[\d(])")
_PERCENT_ADDED = re.compile(r"\A[\d.,]+ ?[-+] ?[\d.]+ ?%\Z")
_TIMES = re.compile(r"(?<=\d) ?(?<!\b0)x ?(?=\d)")
_LIST = re.compile(r"m(?:in|ax)\((?!.*, )")
_SUM_WORDS = (
    r"\b(?:times|plus|minus|divided?|multipl\w+|split|each|per|total|sum|altogether|together|percent|squared?|root"
    r"|average|calculate|work out)\b|\d ?[*×÷^+x] ?\d|\d [-/] \d|%"
    r"|乘|除|加|减|平摊|平分|均摊|每人|一共|总共|合计|等于|算|平方|折"
)
_A_SUM = rf"(?s)\A(?=.*\d)(?=.*(?:{_SUM_WORDS}))"
_PRECISE = Context(prec=DIGITS)


class _Inexact(Fraction):
    """Marks the root or the power that made a result inexact."""


@tool(action="calculate", read_only=True, cue=_A_SUM)
async def calculate(expression: str) -> str:
    """Work out arithmetic exactly."""
    if len(expression) > MAX_EXPRESSION:
        raise ToolError(f"An expression can have {MAX_EXPRESSION} characters.")
    source = _TIMES.sub("*", expression.translate(_SIGNS)).strip(" =")
    if _PERCENT_ADDED.match(source):
        raise ToolError("Say what the percentage is of, as in 80 + 80 * 15%.")
    if not _LIST.search(source):  # or the comma may part two arguments
        source = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), source)
    source = _PERCENT.sub(r"(\1/100)", source).strip()
    evaluation = _Evaluation(source)
    try:
        value = evaluation.of(ast.parse(source, mode="eval").body)
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise ToolError(f"Use numbers, + - * / // % ** ( ) and {', '.join(_FUNCTIONS)}.") from None
    text = _decimal(value)
    return f"{expression.strip(' =')} {'=' if evaluation.exact and Fraction(text) == value else '≈'} {text}"


def _rounded(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """A half goes away from zero, as people round money."""
    scale = _power(Fraction(10), Fraction(int(places)))
    return Fraction(math.floor(abs(value) * scale + Fraction(1, 2)) * (-1 if value < 0 else 1)) / scale


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if (max(abs(base.numerator), base.denominator).bit_length() - 1) * abs(exponent) > MAX_BITS:
        raise ToolError("That number is too large.")
    if exponent.denominator == 1:
        return base**exponent.numerator
    value = Fraction(_PRECISE.power(Decimal(_decimal(base)), Decimal(_decimal(exponent))))
    exact = exponent.denominator <= 10 and value**exponent.denominator == base**exponent.numerator
    return value if exact else _Inexact(value)


def _decimal(value: Fraction) -> str:
    if value.denominator == 1:
        return str(value.numerator)
    digits = Context(prec=DIGITS + len(str(abs(value.numerator) // value.denominator)))
    return f"{digits.divide(Decimal(value.numerator), Decimal(value.denominator)):f}"


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda value: _power(value, Fraction(1, 2)),
    "round": _rounded,
    "abs": abs,
    "min": min,
    "max": max,
    "floor": math.floor,
    "ceil": math.ceil,
}


class _Evaluation:
    def __init__(self, source: str) -> None:
        self._source, self.exact = source, True

    def of(self, node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int() | float()):  # from its digits, which a float would round
                digits = Decimal(ast.get_source_segment(self._source, node) or "")
                value = Fraction(digits) if abs(digits.adjusted()) < MAX_EXPRESSION else Fraction(1 << 2 * MAX_BITS)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                value = _OPERATORS[type(sign)](self.of(left), self.of(right))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                value = _OPERATORS[type(sign)](self.of(operand))
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                value = _FUNCTIONS[name](*map(self.of, arguments))
            case _:
                raise ValueError
        self.exact = self.exact and not isinstance(value, _Inexact)
        if max(abs(value.numerator), value.denominator).bit_length() > MAX_BITS:
            raise ToolError("That number is too large.")
        return Fraction(value)
