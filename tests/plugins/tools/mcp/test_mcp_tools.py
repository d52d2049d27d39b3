import re
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import types

from hubbub.plugins.tools.mcp.arguments import Arguments
from hubbub.plugins.tools.mcp.names import prefixes, tool_names
from hubbub.plugins.tools.mcp.results import as_text

NAMES = st.sets(st.text("a_.-1 天", max_size=5) | st.text("ab", min_size=60, max_size=70), max_size=8)


@settings(derandomize=True, deadline=None, database=None)
@given(NAMES, NAMES)
def test_names_are_valid_and_never_collide(servers, tools):
    made = [name for prefix in prefixes(servers).values() for name in tool_names(prefix, tools).values()]
    assert len(set(made)) == len(servers) * len(tools)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name) for name in made)


def test_a_plain_name_stays_as_it_is():
    assert prefixes(["git", "My Notes", "12306"]) == {"git": "git", "My Notes": "My_Notes", "12306": "mcp-12306"}
    assert tool_names("git", ["a_b", "a.b"])["a_b"] == "git__a_b"


def taking(**properties):
    return Arguments({"type": "object", "properties": properties})


def test_a_models_slips_are_mended_and_its_faults_named():
    arguments = taking(n={"type": "integer"}, id={"type": "string"}, on={"type": "boolean"}, tags={"type": "array"})
    given = {"n": "3", "id": 7, "on": None, "tags": '["a"]'}
    assert arguments.validate(given) == {"n": 3, "id": "7", "tags": ["a"]}
    assert arguments.schema["properties"]["tags"]["items"] == {}
    with pytest.raises(ValueError, match="n: 'many' is not of type 'integer'"):
        arguments.validate({"n": "many"})


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        arguments = taking(a={"$ref": url}, b={"$dynamicRef": url})
        assert arguments.validate({"a": 1, "b": 2}) == {"a": 1, "b": 2}
        assert arguments.schema["properties"]["a"] == {}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_local_references_and_older_drafts_hold():
    arguments = taking(a={"type": "array", "items": [{"type": "integer"}]}, b={"$ref": "#/properties/a"})
    with pytest.raises(ValueError, match=r"b\.0: "):
        arguments.validate({"b": ["x"]})


@pytest.mark.parametrize("schema", [{"pattern": r"^\p{L}+$"}, {"pattern": "^(a+)+$"}, {"$ref": "#/properties/a"}])
def test_what_could_stall_or_crash_is_left_to_the_server(schema):
    assert taking(a=schema).validate({"a": "a" * 99 + "!"}) == {"a": "a" * 99 + "!"}


def text(words):
    return {"type": "text", "text": words}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "a://b", **fields}}


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        (
            [{"type": "audio", "mimeType": "audio/wav", "data": "AAAAAA=="}],
            None,
            "[audio: audio/wav, 4 bytes, not shown]",
        ),
        ([resource(text="hi")], None, "[resource: a://b]\nhi"),
        ([resource(blob="aGk=", mimeType="text/csv")], None, "[resource: a://b]\nhi"),
        ([resource(blob="aGk=")], None, "[resource: a://b, binary, 2 bytes, not shown]"),
        ([], {"城": 1}, '{"城": 1}'),
        ([text('{ "a":1 }')], {"a": 1}, '{ "a":1 }'),
        ([text("5")], {"result": 5}, "5"),
        ([text("One row.")], {"rows": [7]}, 'One row.\n{"rows": [7]}'),
    ],
)
def test_a_result_as_text(content, structured, expected):
    assert (
        as_text(types.CallToolResult.model_validate({"content": content, "structuredContent": structured})) == expected
    )
