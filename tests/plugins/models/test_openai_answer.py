"""Assembling an answer from a response's bytes."""

import json

import pytest
from fake_openai import chunk, event
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.models.openai.answer import Answer, BrokenAnswer, NotAnAnswer
from hubbub.plugins.models.openai.failures import Refusal
from hubbub.schemas import Usage, encode

END = chunk({}, "stop") + event("[DONE]")


def read(*pieces, shown=None):
    answer = Answer(["get", "get_time", "roll"], None if shown is None else shown.append)
    for piece in pieces:
        answer.feed(piece.encode() if isinstance(piece, str) else piece)
    response = answer.end()
    assert encode(response)  # it can be stored
    return response


def d(name=None, arguments=None, **fields):
    return {**fields, "function": {"name": name, "arguments": arguments}}


def calls_of(deltas):
    return read(*(chunk({"tool_calls": [delta]}) for delta in deltas), END).message.tool_calls


A, B = '{"a":1}', '{"b":2}'
ONE = {
    "M5: an empty id and no index": [d("roll", '{"a"', id="x", index=0), d(None, ":1}", id="")],
    "nulls": [d("roll", None, id="x", index=None), d(None, A, id=None, index=None), {"function": None}],
    "no id at all": [d("roll", '{"a"'), d("", ":1}")],
    "all repeated": [d("roll", part, id="x", index=0) for part in ("", '{"a"', ":1}", "")],
    "a fresh id each time": [d("roll", '{"a"', id="x", index=0), d(None, ":1}", id="y", index=0)],
    "a fresh id and the name each time": [d("roll", '{"a"', id="x", index=0), d("roll", ":1}", id="y", index=0)],
    "an index that counts deltas": [d("roll", "", id="x", index=0), d(None, '{"a"', index=1), d(None, ":1}", index=2)],
    "a name in pieces": [d("ro", id="x", index=0), d("ll", index=0), d(None, A, index=0)],
    "a name that grows": [d("ro", index=0), d("roll", A, index=0)],
    "the name last": [d(None, A, index=0), d("roll", id="x", index=0)],
    "a placeholder first": [d("roll", "{}", id="x", index=0), d(None, '{"a"', index=0), d(None, ":1}", index=0)],
    "the whole call again": [d("roll", '{"a"', id="x", index=0), d(None, ":1}"), d("roll", A, id="x", index=0)],
    "an empty call after it": [d("roll", A, id="x", index=0), d("", "", id="", index=1)],
}
TWO = {
    "interleaved": [d("roll", id="x", index=0), d("roll", id="y", index=1), d(None, A, index=0), d(None, B, index=1)],
    "interleaved by id": [d("roll", id="x"), d("roll", id="y"), d(None, A, id="x"), d(None, B, id="y")],
    "all indexes zero": [d("roll", id="x", index=0), d(None, A, index=0), d("roll", id="y", index=0), d(None, B)],
    "one id for both": [d("roll", A, id="x", index=0), d("roll", B, id="x", index=1)],
    "one id and one index": [d("roll", A, id="x", index=0), d("roll", B, id="x", index=0)],
    "neither ids nor indexes": [d("roll"), d(None, A), d("roll"), d(None, B)],
}


@pytest.mark.parametrize("deltas", ONE.values(), ids=ONE)
def test_sloppy_deltas_join_the_open_call(deltas):
    [call] = calls_of(deltas)
    assert (call.name, call.arguments) == ("roll", A)
    assert call.id


@pytest.mark.parametrize("deltas", TWO.values(), ids=TWO)
def test_two_calls_stay_apart_with_ids_of_their_own(deltas):
    calls = calls_of(deltas)
    assert [(call.name, call.arguments) for call in calls] == [("roll", A), ("roll", B)]
    assert len({call.id for call in calls} - {""}) == 2


def test_offered_names_tell_a_name_in_pieces_from_a_second_call():
    assert [call.name for call in calls_of([d("get"), d("_time"), d("roll")])] == ["get_time", "roll"]


def test_a_nested_object_is_not_a_second_call():
    [call] = calls_of([d("roll", '{"a":[{}'), d("roll", ","), d("roll", "{}]}")])
    assert call.arguments == '{"a":[{},{}]}'


def test_arguments_may_be_an_object():
    [call] = calls_of([d("roll", {"名": 1}, id="x")])
    assert (call.id, json.loads(call.arguments)) == ("x", {"名": 1})


def test_m6_empty_choices_and_null_fields_are_skipped_and_usage_counts():
    usage = {"prompt_tokens": 9, "completion_tokens": None, "prompt_tokens_details": {"cached_tokens": 4}}
    response = read(
        event({"choices": [], "usage": None, "error": None}),
        event({"choices": None}),
        event({"choices": [{"delta": None}]}),
        chunk({"content": None, "tool_calls": None, "refusal": None, "reasoning_content": None}, "stop"),
        event({"choices": [], "usage": usage}),
    )
    assert (response.message.content, response.message.provider_fields) == ("", {})
    assert response.usage == Usage(prompt_tokens=9, cached_tokens=4)


def test_m7_cut_off_arguments_are_passed_on_as_written():
    response = read(chunk({"tool_calls": [d("roll", '{"a": "b')]}, "length"), END)
    assert response.truncated
    assert response.message.tool_calls[0].arguments == '{"a": "b'


def test_provider_fields_are_joined_and_never_shown():
    def detail(**fields):
        return {"reasoning_details": [{"index": 0, "type": "reasoning.text", **fields}]}

    shown, signed = [], {"extra_content": {"google": {"thought_signature": "s"}}}
    message = read(
        chunk({"reasoning_content": "ha", "name": "bot", **detail(text="a")}),
        chunk({"reasoning_content": "ha", "name": "bot", **detail(text="b", signature="z")}),
        chunk({"content": "Hi", "tool_calls": [d("roll", A, **signed)]}),
        END,
        shown=shown,
    ).message
    assert shown == ["Hi"]
    assert message.provider_fields == {"reasoning_content": "haha", "name": "bot", **detail(text="ab", signature="z")}
    assert message.tool_calls[0].provider_fields == signed


def test_surrogates_are_paired_across_chunks_or_replaced():
    shown, halves = [], ["a\ud83d", "\ude80", "\udc00b", "\ud83d"]
    deltas = [{"content": half, "reasoning": half, "tool_calls": [d("roll", half)]} for half in halves]
    message = read(*map(chunk, deltas), END, shown=shown).message
    texts = {"".join(shown), message.content, message.provider_fields["reasoning"], message.tool_calls[0].arguments}
    assert texts == {"a🚀\ufffdb\ufffd"}


def test_content_may_be_parts_or_a_refusal():
    parts = [{"type": "thinking", "text": "hm"}, {"type": "text", "text": "I "}, "will "]
    assert read(chunk({"content": parts}), chunk({"refusal": "not."}), END).message.content == "I will not."


def test_plain_json_is_an_answer_too():
    shown, message = [], {"role": "assistant", "content": "Hi", "tool_calls": [d("roll", A), d("roll", A)]}
    body = json.dumps({"choices": [{"message": message}], "usage": {"prompt_tokens": 3}}, indent=1)
    response = read("\n\n", body[:9], body[9:], shown=shown)
    assert (shown, len(response.message.tool_calls), response.usage.prompt_tokens) == (["Hi"], 2, 3)


@pytest.mark.parametrize(
    "text",
    [event({"error": {"message": "boom"}}), event({"error": "boom"}), 'error: {"message": "boom"}\n'],
)
def test_an_error_in_mid_stream_is_raised(text):
    with pytest.raises(Refusal) as caught:
        read(chunk({"content": "Hi"}), text, END)
    assert (caught.value.status, caught.value.message) == (500, "boom")


@pytest.mark.parametrize("rest", ["", 'data: {"choi', "data: {oops}\n\n" + END, chunk({}, "error")])
def test_a_stream_that_breaks_off_or_is_garbled_is_no_answer(rest):
    with pytest.raises(BrokenAnswer):
        read(chunk({"content": "Hi"}), rest)


@pytest.mark.parametrize("ending", [chunk({}, "stop"), "data: [DONE]"])
def test_either_ending_is_enough(ending):
    assert read(chunk({"content": "Hi"}), ending).message.content == "Hi"


@pytest.mark.parametrize("body", ["<html>\n<p>Welcome</p>", '{"status": "ok"}'])
def test_something_else_is_told_apart(body):
    with pytest.raises(NotAnAnswer):
        read(body)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n\r\n", "\r\r"]), st.integers(1, 50))
def test_line_endings_and_packet_sizes_do_not_matter(texts, ending, size):
    lines = ["data:" + json.dumps({"choices": [{"delta": {"content": text}}]}, ensure_ascii=False) for text in texts]
    data = ending.join(["\ufeff: hello", 'data: {"choices":', "data: []}", *lines, "data: [DONE]"]).encode()
    assert read(*(data[at : at + size] for at in range(0, len(data), size))).message.content == "".join(texts)
