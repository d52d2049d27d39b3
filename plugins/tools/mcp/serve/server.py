"""The MCP server: the agent as one tool, and then each of its own."""

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server

from hubbub.plugins.tools.mcp.arguments import Arguments
from hubbub.plugins.tools.mcp.serve.reception import Reception
from hubbub.schemas import Tool, ToolResult

ASK = "ask_agent"

_QUESTION = Arguments(
    {
        "type": "object",
        "properties": {
            "message": {"type": "string", "minLength": 1, "description": "The question or the task."},
            "conversation": {
                "type": "string",
                "maxLength": 100,
                "description": "Any name. Messages with the same one share a history; without one, each stands alone.",
            },
        },
        "required": ["message"],
        "additionalProperties": False,
    }
)


def make_server(reception: Reception) -> Server[Any]:
    name = reception.agent.name

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        description = f"Give the agent {name} a question or a task, and get its answer. It uses its own tools."
        agent = types.Tool(name=ASK, description=description, input_schema=_QUESTION.schema)
        own = [_described(tool) for tool in await reception.tools() if tool.spec.name != ASK]
        return types.ListToolsResult(tools=[agent, *own])

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = params.arguments or {}
        result = await (ask(arguments) if params.name == ASK else reception.call(params.name, arguments))
        return types.CallToolResult(content=[types.TextContent(text=result.content)], is_error=result.status != "ok")

    async def ask(given: dict[str, Any]) -> ToolResult:
        try:
            arguments = _QUESTION.validate(given)
        except ValueError as error:
            return ToolResult(content=f"Not run, as the arguments are wrong: {error}", status="error")
        return await reception.ask(arguments["message"], arguments.get("conversation", ""))

    return Server("hubbub", title=name, version=version("hubbub"), on_list_tools=list_tools, on_call_tool=call_tool)


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.spec.name,
        description=tool.spec.description,
        input_schema={"type": "object", **tool.spec.parameters},
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only, idempotent_hint=tool.idempotent or tool.read_only
        ),
    )
