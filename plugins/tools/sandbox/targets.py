"""What a call acts on, in the form that its action's patterns are matched against."""

from collections.abc import Sequence
from pathlib import Path

from hubbub.plugins.tools.common.located import Located
from hubbub.plugins.tools.sandbox.paths import File
from hubbub.plugins.tools.sandbox.patterns import Plain, Target
from hubbub.schemas import ToolRequest, well_formed


async def targets_of(request: ToolRequest, folder: Path) -> tuple[Sequence[Target], Sequence[str]]:
    """The targets, and their texts if the arguments do not show them all, as with the far end of a link."""
    tool, arguments = request.tool, request.arguments
    if tool.resolve:
        given: Sequence[object] = await tool.resolve(arguments, request.turn)
    else:
        given = _flat([arguments.get(name) for name in tool.targets])
    texts = [well_formed(str(item)) for item in given]
    targets: Sequence[Target]
    if (tool.action or "").startswith("fs_"):
        targets = files = [
            File(text, item.absolute if isinstance(item, Located) else "")
            if tool.resolve
            else File.resolved(text, folder)
            for item, text in zip(given, texts, strict=True)
        ]
        texts = [file.path for file in files]
    elif tool.action == "cmd_exec":
        from hubbub.plugins.tools.sandbox.lines import commands

        targets = [command for text in texts for command in commands(text)]
    elif tool.action == "web_fetch":
        from hubbub.plugins.tools.sandbox.urls import addresses

        targets = [address for text in texts for address in addresses(text)]
    else:
        targets = [Plain(text) for text in texts]
    shown = set(map(str, _flat(list(arguments.values()))))
    return targets, texts if not shown.issuperset(texts) else ()


def _flat(values: Sequence[object]) -> list[object]:
    return [item for value in values for item in (value if isinstance(value, list) else [value]) if item is not None]
