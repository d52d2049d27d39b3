"""A stage's `when`. References become names in the expression, so no value is ever parsed as part of it."""

import ast
import re
import warnings
from typing import Any

from simpleeval import EvalWithCompoundTypes  # type: ignore[import-untyped]

from hubbub.plugins.orchestration.pipelines.references import PATTERN, LookUp, Reference, expand, references
from hubbub.schemas import InputError

MAX_LENGTH = 4000

_CONSTANTS = {"true": True, "false": False, "null": None}
_FUNCTIONS = {
    **{function.__name__: function for function in (abs, all, any, float, int, len, max, min, round, str)},
    "lower": str.lower,
}
_MARK = re.compile(r"_ref_(\d+)_")
_ALLOWED = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Subscript, ast.Slice, ast.Compare, ast.BoolOp, ast.UnaryOp, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.cmpop, ast.boolop, ast.unaryop, ast.Load),
)


class Condition(ast.NodeTransformer):
    """A reference may also be written bare, as `stages.check.outputs.passed`."""

    def __init__(self, text: str) -> None:
        self._written: list[str] = []
        self._templates: dict[str, str] = {}
        if len(text) > MAX_LENGTH or _MARK.search(text):
            raise InputError(f"a condition has up to {MAX_LENGTH:,} characters, and no name like _ref_0_")
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's, of its own syntax
                self._tree = self.visit(ast.parse(f"({PATTERN.sub(self._marked, text)}\n)", mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problem = getattr(error, "msg", "it nests too deep")
            raise InputError(f"{text[:80]!r} is no expression: {problem}. Write `and`, `or`, `not` and `==`") from None

    @property
    def references(self) -> list[Reference]:
        return [*references([*self._templates.values()])]

    def holds(self, look_up: LookUp) -> bool:
        """A reference is looked up only if it is reached, so `and` can guard one."""

        def value_of(node: ast.Name) -> Any:
            return expand(self._templates[node.id], look_up)

        try:
            return bool(EvalWithCompoundTypes(functions=dict(_FUNCTIONS), names=value_of).eval("", self._tree))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"its condition failed: {error}") from None

    def _marked(self, match: re.Match[str]) -> str:
        self._written.append(match[0])
        return f"_ref_{len(self._written) - 1}_"

    def _named(self, template: str) -> ast.Name:
        self._templates[name := f"value{len(self._templates)}"] = template
        return ast.Name(name, ast.Load())

    def _restored(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._written[int(mark[1])], text)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, str) or not _MARK.search(node.value):
            return node
        return ast.Call(ast.Name("str", ast.Load()), [self._named(self._restored(node.value))], [])

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.expr:
        first, dot, rest = (path := ast.unparse(node)).partition(".")
        if path in _CONSTANTS:
            return ast.Constant(_CONSTANTS[path])
        first = self._restored(first)[2:-1].strip() if _MARK.fullmatch(first) else first
        return self._named(f"${{{first}{dot}{rest}}}")

    visit_Attribute = visit_Name

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if not isinstance(node.func, ast.Name) or node.func.id not in _FUNCTIONS or node.keywords:
            raise InputError(f"a condition calls only these: {', '.join(_FUNCTIONS)}")
        return ast.Call(node.func, [*map(self.visit, node.args)], [])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, _ALLOWED):
            raise InputError(f"a condition cannot use {type(node).__name__}")
        return super().generic_visit(node)
