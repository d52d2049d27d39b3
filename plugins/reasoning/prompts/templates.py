"""Jinja2 in its sandbox, with faults that name the file and the line."""

import re
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hubbub.kernel import suggestion
from hubbub.plugins.reasoning.prompts.places import section_of
from hubbub.plugins.reasoning.prompts.variables import NEED_A_COUNTRY
from hubbub.schemas import InputError

MAX_CHARACTERS = 200_000

_FILE = "template:"
_AFTER_A_TAG = re.compile(r"(?<=[%#]})[ \t]+$", re.MULTILINE)  # unseen, they would keep its line in the prompt
_REFERENCES = nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends


class Broken(InputError):
    def __init__(self, file: str, line: int | None, problem: object) -> None:
        where, text = f"{file}, line {line}" if line else file, str(problem)
        super().__init__(f"{where}: {text}" if text.endswith((".", "?")) else f"{where}: {text}.")
        self.file = file


@dataclass(frozen=True)
class Compiled:
    file: str
    template: jinja2.Template
    variables: Mapping[str, int]
    """Each with the line of its first use."""
    includes: frozenset[str]

    def check(self, known: Collection[str]) -> None:
        for name, line in self.variables.items():
            if name not in known:
                advice = "Set the prompts' `country`" if name in NEED_A_COUNTRY else suggestion(name, known)
                raise Broken(self.file, line, f"there is no variable `{name}`. {advice}")


class _Environment(ImmutableSandboxedEnvironment):
    """It has no loader, so a template reaches only the sections that it is rendered with."""

    intercepted_binops = frozenset({"*", "**"})
    sections: Callable[[str], Compiled | None]

    def get_template(self, name: Any, *_: Any, **__: Any) -> jinja2.Template:
        if not (found := self.sections(section_of(name))):
            raise jinja2.TemplateNotFound(name, f"there is no template `{name}` for this chat")
        return found.template

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        """A slip such as `"-" * 10**10` must not take the bot's memory."""
        sizes = [len(side) if isinstance(side, str | list | tuple) else side for side in (left, right)]
        repeats = operator == "*" and sizes != [left, right] and sizes[0] * sizes[1] > MAX_CHARACTERS
        if repeats or (operator == "**" and abs(right) * len(str(left)) > 1000):
            raise OverflowError(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)


class Templates:
    nothing = jinja2.ChainableUndefined()

    def __init__(self) -> None:
        self._environment = _Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self.compile = lru_cache(maxsize=4096)(self._compile)

    def _compile(self, file: str, text: str) -> Compiled:
        environment, text = self._environment, _AFTER_A_TAG.sub("", text)
        try:
            tree = environment.parse(text)
            free = meta.find_undeclared_variables(tree)
            code = environment.compile(text, file, _FILE + file)
        except jinja2.TemplateSyntaxError as error:
            raise Broken(file, error.lineno, error.message) from None
        except (RecursionError, SyntaxError, MemoryError):
            raise Broken(file, None, "it is nested too deeply") from None
        variables: dict[str, int] = {}
        for node in tree.find_all(nodes.Name):
            if node.name in free:
                variables.setdefault(node.name, node.lineno)
        includes = set()
        for reference in tree.find_all(_REFERENCES):
            target = getattr(reference, "template", None)
            if not isinstance(target, nodes.Const) or not isinstance(target.value, str):
                raise Broken(file, reference.lineno, "name one template here, in quotes")
            includes.add(section_of(target.value))
        template = jinja2.Template.from_code(environment, code, environment.make_globals(None))
        return Compiled(file, template, variables, frozenset(includes))

    def render(
        self, compiled: Compiled, values: Mapping[str, object], sections: Callable[[str], Compiled | None]
    ) -> str:
        """Raises `Broken` for the innermost template that failed."""
        self._environment.sections, pieces, length = sections, [], 0
        try:
            for piece in compiled.template.generate(values):
                pieces.append(piece)
                if (length := length + len(piece)) > MAX_CHARACTERS:
                    raise OverflowError(f"it gives more than {MAX_CHARACTERS:,} characters")
        except Exception as error:
            frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
            ours = [(file.removeprefix(_FILE), line) for file, line in frames if file.startswith(_FILE)]
            file, line = ours[-1] if ours else (compiled.file, None)
            raise Broken(file, line, "it includes itself" if isinstance(error, RecursionError) else error) from None
        return "".join(pieces).strip()
