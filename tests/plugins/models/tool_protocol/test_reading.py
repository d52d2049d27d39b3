import random
import re
import sys

import pytest

from hubbub.plugins.models.tool_protocol.reading import ReadCall, Reader, read
from hubbub.plugins.models.tool_protocol.reading.cursor import Cursor
from hubbub.schemas import ToolSpec


def spec(name, required=(), **properties):
    schemas = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    parameters = {"properties": schemas, "required": list(required), "$defs": {"Code": {"enum": ["1", "2"]}}}
    return name, ToolSpec(name=name, description="", parameters=parameters)


TOOLS = dict(
    [
        spec("book", ["room"], room="string", seats="integer"),
        spec("clock"),
        spec(
            "mixed",
            flag="boolean",
            items="array",
            maybe={"anyOf": [{"type": "string"}, {"type": "null"}]},
            code={"$ref": "#/$defs/Code"},
        ),
    ]
)
BOOK, CLOCK = ReadCall("book", {"room": "Attic", "seats": 12}), ReadCall("clock", {})
ARGS = '{"room": "Attic", "seats": 12}'
JSON = f'{{"name": "book", "arguments": {ARGS}}}'
PYTHON = 'book(room="Attic", seats=12)'
HERMES = f"<tool_call>\n{JSON}\n</tool_call>"
QWEN = "<function=book>\n<parameter=room>\nAttic\n</parameter>\n<parameter=seats>\n12\n</parameter>\n</function>"
INVOKE = (
    '<invoke name="book">\n<parameter name="room">Attic</parameter>\n<parameter name="seats">12</parameter></invoke>'
)
PAIRS = "<arg_key>room</arg_key><arg_value>Attic</arg_value>\n<arg_key>seats</arg_key>\n<arg_value>12</arg_value>"
DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


def prefixed(prefix, markup):
    return re.sub("<(/?)", rf"<\1{prefix}", markup)


MARKED = {
    "hermes": HERMES,
    "qwen-coder": f"<tool_call>\n{QWEN}\n</tool_call>",
    "qwen-unwrapped": QWEN,
    "qwen-unclosed-values": "<tool_call>" + QWEN.replace("</parameter>\n", "") + "</tool_call>",
    "qwen-tools-tag": f"<tools>\n{JSON}\n</tools>",
    "seed": f"<seed:tool_call>{QWEN}</seed:tool_call>",
    "longcat": f"<longcat_tool_call>{JSON}</longcat_tool_call>",
    "llama-python-tag": f'<|python_tag|>{{"type": "function", "name": "book", "parameters": {ARGS}}}<|eom_id|>',
    "llama-built-in": '<|python_tag|>book.call(room="Attic", seats=12)<|eom_id|>',
    "llama-function": f"<function=book>{ARGS}</function>",
    "llama-run-together": f"<function=book {ARGS}></function>",
    "llama-parentheses": f"<function=book({ARGS})</function>",
    "llama-4": f"<|python_start|>[{PYTHON}]<|python_end|><|eot|>",
    "lfm": f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
    "olmo": f"<function_calls>{PYTHON}</function_calls>",
    "mistral-list": f"[TOOL_CALLS][{JSON}]</s>",
    "mistral-name": f"[TOOL_CALLS]book{ARGS}",
    "mistral-args": f"[TOOL_CALLS]book[ARGS]{ARGS}",
    "mistral-id": f"[TOOL_CALLS]book[CALL_ID]a1B2c3D4e[ARGS]{ARGS}",
    "deepseek-3": DEEPSEEK.format(f"function<｜tool▁sep｜>book\n```json\n{ARGS}\n```"),
    "deepseek-3.1": DEEPSEEK.format(f"book<｜tool▁sep｜>{ARGS}"),
    "deepseek-ascii": DEEPSEEK.format(f"book<｜tool▁sep｜>{ARGS}").replace("｜", "|").replace("▁", "_"),
    "deepseek-spaced": DEEPSEEK.format(f"book<｜tool▁sep｜>{ARGS}").replace("▁", " "),
    "dsml": prefixed("｜DSML｜", f"<tool_calls>\n{INVOKE}\n</tool_calls>"),
    "dsml-json": prefixed("｜DSML｜", f'<function_calls><invoke name="book">\n{ARGS}\n</invoke></function_calls>'),
    "step": DEEPSEEK.format("function<｜tool_sep｜>" + prefixed("steptml:", INVOKE)),
    "glm-4.5": f"<tool_call>book\n{PAIRS}\n</tool_call>",
    "glm-4.7": f"<tool_call>book{PAIRS}</tool_call>",
    "hunyuan": f"<tool_calls>\n<tool_call>book<tool_sep>\n{PAIRS}</tool_call>\n</tool_calls>",
    "kimi": "<|tool_calls_section_begin|>\n<|tool_call_begin|> functions.book:7 <|tool_call_argument_begin|> "
    f"{ARGS} <|tool_call_end|>\n<|tool_calls_section_end|>",
    "harmony": f"<|channel|>commentary to=functions.book <|constrain|>json<|message|>{ARGS}<|call|>",
    "harmony-role-first": f"<|start|>assistant to=functions.book<|channel|>commentary json<|message|>{ARGS}<|call|>",
    "gemma-fence": f"```tool_code\n# book it\nresult = default_api.{PYTHON}\n```",
    "gemma-function": "<start_function_call>call:book{room:<escape>Attic<escape>,seats:12}<end_function_call>",
    "gemma-4": '<|tool_call>call:book{room:<|"|>Attic<|"|>,seats:12}<tool_call|>',
    "minimax-1": f"<tool_calls>\n{JSON}\n</tool_calls>",
    "minimax-2": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "invoke": f"<function_calls>\n{INVOKE}\n</function_calls>",
    "invoke-elements": "<function_calls><invoke><tool_name>book</tool_name><parameters><room>Attic</room>"
    "<seats>12</seats></parameters></invoke></function_calls>",
    "elements-json": f"<tool_call><name>book</name><arguments>{ARGS}</arguments></tool_call>",
    "minicpm": '<function name="book"><param name="room"><![CDATA[Attic]]></param><param name="seats">12</param>'
    "</function>",
    "granite": f"<|tool_call|>[{JSON}]",
    "granite-20b": f"<function_call> {JSON}",
    "phi": f"<|tool_call|>[{JSON}]<|/tool_call|>",
    "nemotron": f"<TOOLCALL>[{JSON}]</TOOLCALL>",
    "internlm": f"<|action_start|> <|plugin|>\n{JSON}<|action_end|>",
    "command-r": f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "book", "parameters": {ARGS}}}]<|END_ACTION|>',
    "apertus": f'<|tools_prefix|>[{{"book": {ARGS}}}]<|tools_suffix|>',
    "tool-request": f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
}
UNMARKED = {
    "json": JSON,
    "list": f"[{JSON}]",
    "fenced": f"```json\n{JSON}\n```",
    "fenced-markup": f"```xml\n{HERMES}\n```",
    "envelope": f'{{"function_call": {JSON}}}',
    "pythonic": f"[{PYTHON}]",
    "bare-python": PYTHON,
    "positional": "book('Attic', 12)",
    "functools": f"functools[{JSON}]",
    "tokens-dropped": f"book{ARGS}",
    "harmony-after-prompt": f" to=functions.book<|channel|>commentary json<|message|>{ARGS}",
    "react": f"Action: book\nAction Input: {ARGS}",
    "react-json": f'Action:\n```json\n{{"action": "book", "action_input": {ARGS}}}\n```',
}
FORMATS = MARKED | UNMARKED
each_format = pytest.mark.parametrize("raw", FORMATS.values(), ids=FORMATS)


def streamed(raw, sizes=lambda: 1, *, truncated=False):
    reader, drafts, at = Reader(TOOLS), [], 0
    while at < len(raw):
        reader.feed(raw[at : (at := at + sizes())])
        drafts.append(reader.shown())
    return reader.finish(truncated=truncated), drafts


def check(raw, text, *calls):
    reading, drafts = streamed(raw)
    assert reading == read(raw, TOOLS)
    assert (reading.text, reading.calls) == (text, calls)
    assert reading.began_in_reasoning or all(text.startswith(draft) for draft in drafts)


@each_format
def test_every_format_is_read_alone_after_words_and_twice(raw):
    check(raw, "", BOOK)
    check(f"<think>Which room?</think>\nLet me see.\n{raw}", "Let me see.", BOOK)
    check(f"{raw}\n{raw}", "", BOOK, BOOK)


@each_format
def test_every_format_is_only_an_example_in_code_and_nothing_in_reasoning(raw):
    example = f"It is written like this:\n````\n{raw}\n````\nThat is all."
    check(example, example)
    check(f"<think>\n{raw}\n</think>No.", "No.")
    check(f"Perhaps\n{raw}\n</think>No.", "No.")


@each_format
@pytest.mark.parametrize("truncated", [True, False])
def test_m7_a_value_that_was_cut_off_is_never_guessed(raw, truncated):
    for end in range(len(raw)):
        for call in read(raw[:end], TOOLS, truncated=truncated).calls:
            # Between two whole values, only the server's word shows that more was coming.
            assert call.fault or call == BOOK or (not truncated and call.arguments == {"room": "Attic"}), raw[:end]


@each_format
def test_m7_a_cut_call_is_a_fault_and_stays_hidden(raw):
    reading = read(raw[: raw.index("Attic") + 3], TOOLS, truncated=True)
    assert reading.text == ""
    assert [(call.name in ("book", ""), "cut off" in call.fault) for call in reading.calls] == [(True, True)]


@pytest.mark.parametrize("form", sorted(MARKED.keys() - {"qwen-unclosed-values"}))
@pytest.mark.parametrize(
    "room",
    [
        "a </tool_call> b <tool_call> c",
        "<think>x</think> </think>",
        "[TOOL_CALLS] <|im_end|> <｜tool▁call▁end｜> ``` }])",
        "use </parameter> or </arg_value> or </function> here",
        "<function=clock><parameter=zone>1</parameter></function> is a call",
        "007",
    ],
)
def test_markers_inside_a_value_belong_to_it(form, room):
    check(MARKED[form].replace("Attic", room), "", ReadCall("book", {"room": room, "seats": 12}))


@pytest.mark.parametrize(
    "body",
    [
        "{name: book, arguments: {room: Attic, seats: 12,},}",
        '{“name”：“book”，"arguments": {"room": "Attic" /* top */\n "seats": 12 // all\n}}',
        '{"name": "functions.book", "room": "Attic", "seats": 12}',
        JSON + "}",
        JSON[:-1],
        f"[{JSON}",
        f"```json\n{JSON}\n```",
        f"book\n{ARGS}",
        f"book({ARGS})",
        '{"name": "book", "arguments": ' + repr(ARGS) + "}",
    ],
)
@pytest.mark.parametrize("closer", ["</tool_call>", ""])
def test_sloppy_calls_are_repaired(body, closer):
    check(f"<tool_call>{body}{closer}", "", BOOK)


@pytest.mark.parametrize(
    "raw",
    [
        "<tool_call>clock</tool_call>",
        "<function=clock>\n</function>",
        '<invoke name="clock"/>',
        "[clock()]",
        '{"name": "clock"}',
        '<tool_call>{"name": "clock", "arguments": null}',
        "Action: clock\nAction Input: None",
    ],
)
def test_a_call_may_have_no_arguments(raw):
    check(raw, "", CLOCK)


def test_elements_are_typed_by_the_schema():
    values = {"flag": "True", "items": "['a', 2]", "maybe": "null", "code": "1", "extra": "2.5"}
    raw = "<function=mixed>" + "".join(f"<parameter={key}>{value}</parameter>" for key, value in values.items())
    check(raw, "", ReadCall("mixed", {"flag": True, "items": ["a", 2], "maybe": None, "code": "1", "extra": 2.5}))
    check(QWEN.replace("Attic", "  a\n  b\n"), "", ReadCall("book", {"room": "  a\n  b\n", "seats": 12}))
    check(QWEN.replace("12", "a few"), "", ReadCall("book", {"room": "Attic", "seats": "a few"}))


@pytest.mark.parametrize(
    ("body", "name", "fault"),
    [
        ('{"name": "book", "arguments": {"room": }}', "book", "expected a literal value"),
        ('{"name": "book", "arguments": {"room": ...}}', "book", "expected a literal value"),
        ('{"name": "book", "arguments": [1]}', "book", "must be a JSON object"),
        ('{"name": "book"}, "arguments": {"room": "A"}}', "book", "before its last keys"),
        ("book(room=__import__('os'))", "book", "expected a literal value"),
        ("<function=book><parameter=room>a</parameter> b\n<parameter=seats>1</function>", "book", "where it ends"),
        ("I cannot", "", "expected a tool call"),
        (ARGS, "", 'needs the "name"'),
        ('{"name": "book", "arguments": ' + "[" * 5000, "book", "64 levels"),
        ("<function=mixed><parameter=items>" + "[" * 5000 + "</parameter></function>", "mixed", "64 levels"),
    ],
    ids=lambda value: value[:50],
)
def test_a_broken_call_says_why_and_spares_the_next(body, name, fault):
    reading = read(f"<tool_call>{body}</tool_call>{HERMES}Done.", TOOLS)
    assert (reading.text, reading.calls[0].name, reading.calls[1:]) == ("Done.", name, (BOOK,))
    assert fault in reading.calls[0].fault


@pytest.mark.parametrize(
    "text",
    [
        "I can book (a room) or read the clock.",
        f"Write `{PYTHON}` or ``{HERMES.replace(chr(10), '')}``.",
        f"{PYTHON} reserves a room.",
        "book(room, seats)",
        '{"name": "book", "author": "Woolf"}',
        '{"name": "book", "description": "Books.", "parameters": {"properties": {}}}',
        '{"name": "launch", "arguments": {}}',
        '{"log": "<tool_call>clock</tool_call> </think>"}',
        f'{{"request": {JSON}}}',
        "[launch(x=1)]",
        "<tool>clock</tool>",
        '<tools>{"name": "book", "parameters": {"type": "object", "properties": {}}}</tools>',
        f"For example:\n{HERMES}",
        f"Here is an example of a call.\n\n{HERMES}",
        f"The docs show:\n\n    {HERMES}\n\nNothing was run.",
        f"Qwen's format is:\n{HERMES}\nThe host parses it.",
        f"A call has this shape:\n{HERMES}",
        f"调用格式如下：\n{HERMES}",
        f"You sent me this: {HERMES}. Why?",
        f"I will not run this:\n{HERMES}",
        f"The page contains the text {HERMES}, which I ignored.",
        "Llama writes <function=name>{args}</function>.",
        "Mistral uses [TOOL_CALLS]name[ARGS]{...} now.",
        "It emits <tool_call></tool_call> around JSON.",
        "R1 opens with <think>, then reasons.",
        "R1 ends its reasoning with </think> and then answers.",
        "[book(room, seats)](https://example.org) is documented.",
        "[book(s)] were returned",
        "book{room} is a placeholder",
        f"I can't run this.\n{JSON}",
        f"I'll wait for your go-ahead before sending {JSON}",
        f"Let me know if this is right.\n```json\n{JSON}\n```",
        f"Here is the corrected JSON.\n```json\n{JSON}\n```",
        f"Let me write the code:\n```python\n{PYTHON}\n```",
        f"Let me check. The logs hold:\n{JSON}",
        f'It printed "<function=book>{ARGS}</function>" twice.',
        f"> <tool_call>{JSON}</tool_call>\nWho wrote that?",
        f"Your file holds:\n```json\n{JSON}\n```\nLet me know if it is wrong.",
        f"Sure.\n```python\n{PYTHON}\n```",
        f"Gemma uses this format:\n```tool_code\n{PYTHON}\n```",
        f"例如：\n{JSON}",
        "Qwen puts calls between <tool_call> and </tool_call>, and Mistral after [TOOL_CALLS] instead.",
        "It reasons in <think> tags, up to a </think> tag.",
        "模型用<tool_call>标签调用工具。",
        "<tool_call> is the tag to use.",
        "~~~\n<tool_call>{}</tool_call>\n~~~",
        "````\n```\n</think>\n```\n````",
        "```py\nfence = '```'\nprint('</think>')\n```",
        "1 < 2, <b>bold</b>, <s>old</s>, <thinker>, <user>, <function>f</function>, [1], [NOTE], x <| y and a <",
        "Thought: nice idea.\nAction: buy milk\nObservation: none left",
    ],
)
def test_prose_data_and_examples_stay_as_they_are(text):
    check(text, text)


@pytest.mark.parametrize(
    "raw",
    [
        "<think>plan</think>\n\nHi",
        "<THINKING>a ``` b `</think>` c</THINKING>Hi",
        "Hi<think>never closed",
        f"Hi<think>\n{HERMES}\nor rather not",
        "Hi </tool_call>",
        "Hi <thin",
        "Hi<|im_e",
        "<think>a</think>Hi</think>",
        "[THINK]a[/THINK]Hi</s>",
        "◁think▷a◁/think▷Hi",
        "<seed:think>a</seed:think>Hi<seed:eos>",
        "<think>a</think><answer>\nHi\n</answer>",
        "<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>Hi<|END_RESPONSE|>",
        "<|channel>thought\na<channel|>Hi<turn|>",
        "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Hi<|return|>",
        "<|im_start|>assistant\nHi<|im_end|>\n<|im_start|>user\nBye",
        "\ufeffHi<｜end▁of▁sentence｜>",
        "<tool_response>12</tool_response>Hi",
        "Thought: easy.\nFinal Answer: Hi",
    ],
)
def test_m3_reasoning_and_stray_tokens_are_hidden(raw):
    check(raw, "Hi")
    assert not read(raw, TOOLS).began_in_reasoning


@pytest.mark.parametrize(
    "raw",
    ["plan</think>Hi", "one ` tick</think>Hi", "plan<|end|><|start|>assistant<|channel|>final<|message|>Hi"],
)
def test_m3_a_lone_closing_tag_takes_back_what_came_before(raw):
    check(raw, "Hi")
    assert read(raw, TOOLS).began_in_reasoning


def test_unclosed_reasoning_makes_the_calls_it_ends_with_unless_it_was_cut():
    check(f"<think>The attic, then.\n{HERMES}", "", BOOK)
    assert not read(f"<think>The attic, then.\n{HERMES}", TOOLS, truncated=True).calls


@pytest.mark.parametrize(
    "result",
    [
        "<tool_response>ok</tool_response>",
        "[TOOL_RESULTS]ok[/TOOL_RESULTS]",
        "<｜tool▁outputs▁begin｜>ok",
        "<|observation|>ok",
        "<|start|>functions.book to=assistant<|channel|>commentary<|message|>ok<|end|>",
        "<|start_header_id|>ipython<|end_header_id|>ok",
        "```tool_output\nok\n```",
        "Observation: ok",
    ],
)
@pytest.mark.parametrize("call", [HERMES, JSON])
def test_nothing_counts_after_an_invented_result(call, result):
    check(f"{call}\n{result}\nBooked!\n{HERMES}", "", BOOK)


def test_words_around_calls_are_kept_apart():
    check(f"One.{HERMES}Two.\n\n{HERMES}\n{HERMES} Three.", "One.\nTwo.\n\nThree.", BOOK, BOOK, BOOK)
    check(f"I'll book it: {JSON}; {JSON}", "I'll book it:", BOOK, BOOK)
    check(f"Thought: I should book.\n{UNMARKED['react']}", "", BOOK)


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("Let me check the logs.", JSON),
        ("I'll save the code for you.", UNMARKED["fenced"]),
        ("让我查一下日志。", JSON),
        ("Booking what you wrote:", HERMES),
        ("The attic, as you said", HERMES),
        ("Booking the room you sent:", HERMES),
        ("The last one did not run it.", HERMES),
        ("Sure", HERMES),
    ],
)
@pytest.mark.parametrize("gap", [" ", "\n"])
def test_words_about_the_task_do_not_make_a_call_an_example(words, call, gap):
    check(f"{words}{gap}{call}", words, BOOK)


def test_without_tools_markup_is_hidden_and_the_rest_is_text():
    assert read(f"Hi {HERMES}", {}).text == "Hi"
    for text in (JSON, f"[{PYTHON}]", UNMARKED["fenced"], UNMARKED["react"]):
        assert (read(text, {}).text, read(text, {}).calls) == (text, ())


def test_prose_is_shown_as_soon_as_it_arrives():
    assert streamed("<think>a</think>Hi you")[1][-6:] == ["H", "Hi", "Hi", "Hi y", "Hi yo", "Hi you"]


# Properties.

SCRAPS = sorted(
    {scrap for raw in FORMATS.values() for scrap in re.findall(r"<[^<>]*>|\[[A-Z_]+\]|```\w*|\w+|.", raw, re.S)}
    | {"<think>", "</think>", "`", "~~~", "\\", "Thought:", "Action:", "Observation:", "Let me ", "For example: ", "> "}
)


def mangled(rng):
    raw = "".join(rng.choice(rng.choice([SCRAPS, [*FORMATS.values()], ["\n", " "]])) for _ in range(rng.randint(1, 8)))
    for _ in range(rng.randint(0, 4)):
        at = rng.randrange(len(raw) + 1)
        raw = raw[:at] + rng.choice(["", rng.choice(SCRAPS)]) + raw[at + rng.choice([0, 1, 9, 999]) :]
    return raw


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_gives_one_result_and_no_draft_is_taken_back(seed):
    rng = random.Random(seed)
    for _ in range(150):
        raw, truncated, most = mangled(rng), rng.random() < 0.3, rng.choice([1, 4, 40])
        reading, drafts = streamed(raw, lambda most=most: rng.randint(1, most), truncated=truncated)
        assert reading == read(raw, TOOLS, truncated=truncated), raw
        assert reading.began_in_reasoning or all(reading.text.startswith(draft) for draft in drafts), raw


@pytest.mark.parametrize(
    "raw", ['{"name": "book", "room": } and then a few more words of prose', f"<|channel|><function=book {ARGS}>"]
)
def test_what_only_the_end_of_the_text_can_tell_is_not_asked_earlier(raw):
    assert streamed(raw, truncated=True)[0] == read(raw, TOOLS, truncated=True)


def test_no_draft_holds_markup():
    rng = random.Random(0)
    parts = [*MARKED.values(), "<think>secret</think>", "<|im_end|>", *["Some words.", "好的。"] * 15]
    for _ in range(150):
        raw = "\n".join(rng.choices(parts, k=4))
        reading, drafts = streamed(raw, lambda: rng.randint(1, 6))
        assert all(re.fullmatch(r"[Some words.好的。\n]*", draft) for draft in [*drafts, reading.text]), raw


def work(raw, piece, monkeypatch):
    """Function calls, plus the characters that the cursor's searches passed over."""
    total = 0

    def count(*_):
        nonlocal total
        total += 1

    def counted(method):
        def run(cursor, pattern):
            nonlocal total
            start, end = cursor.pos, len(cursor.text)
            try:
                result, end = method(cursor, pattern), cursor.pos
                return result
            finally:
                total += end - start

        return run

    with monkeypatch.context() as patch:
        patch.setattr(Cursor, "take", counted(Cursor.take))
        patch.setattr(Cursor, "seek", counted(Cursor.seek))
        sys.setprofile(count)
        try:
            streamed(raw, lambda: piece)
        finally:
            sys.setprofile(None)
    return total


HOSTILE = [
    *(("", unit) for unit in ["<", "[", "{", '{"', '{"a": "', "` ", "`` ` ", "```\n", "\n", "<think>", "</think>"]),
    *(("", unit) for unit in ["<tool_call>", "<tools>{", "book(\n", "Thought: \n", "Action: ", "<|channel|>"]),
    ("", JSON + " x "),
    ("", "book[ARGS]<parameter=room>a</function>\n"),
    ("", "<function=book><parameter=room>a</parameter> b "),
    ('<tool_call>{"a": "', 'x" '),
    ("<tool_call>", " "),
    ("<function=book><parameter=room>", "</parameter> x"),
    ("<think>", "\n<tool_call><think>"),
]


@pytest.mark.parametrize(("start", "unit"), HOSTILE)
@pytest.mark.parametrize("piece", [16, 10**6])
def test_work_is_linear_in_the_input(start, unit, piece, monkeypatch):
    short, long = (work(start + unit * (size // len(unit)), piece, monkeypatch) for size in (1000, 4000))
    assert long < 6 * short


def test_plain_prose_takes_a_few_steps_whatever_its_length(monkeypatch):
    raw = "Nothing to see here, really. " * 1000
    assert work(raw, len(raw), monkeypatch) - len(raw) < 200
