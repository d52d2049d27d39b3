"""The vocabulary of every format, as data. A model with new spellings needs only new words here.

A tag's word is what is left of it without brackets, bars, a vendor's prefix and capitals: `<tool_call>`,
`<minimax:tool_call>`, `<|tool_call|>` and `<TOOL_CALL>` are all `tool_call`.
"""

from enum import Enum, auto


class Role(Enum):
    REASONING = auto()
    CALLS = auto()
    """Holds calls, in any notation."""
    INVOKE = auto()
    """One call, with the tool's name in the tag."""
    LOOSE = auto()
    """Holds calls only if a known tool follows, since ordinary XML has such tags too."""
    PARAMETER = auto()
    SEPARATOR = auto()
    """Between a tool's name and its arguments."""
    RESULT = auto()
    ANSWER = auto()
    """Wraps the reply itself."""
    HEADER = auto()
    """Part of a Harmony message's header."""
    TURN = auto()
    """Starts a turn; the speaker follows."""
    OTHER_SPEAKER = auto()
    STRAY = auto()
    TEXT = auto()


_WORDS = {
    Role.REASONING: "think thought reasoning scratchpad scratch_pad inner_monologue cot_budget_reflect tool_plan",
    Role.CALLS: "tool_call tool_calls toolcall function_call function_calls functioncall tool_use tool_code "
    "tool_request python_tag plugin interpreter",
    Role.INVOKE: "invoke",
    Role.LOOSE: "function tool tools json xml",
    Role.PARAMETER: "parameter arg_key arg_value",
    Role.SEPARATOR: "tool_sep tool_call_argument_begin args call_id",
    Role.RESULT: "tool_response tool_responses tool_result tool_results tool_output tool_outputs function_response "
    "function_result function_results",
    Role.ANSWER: "answer response final final_answer s",
    Role.HEADER: "start channel constrain message",
    Role.TURN: "im_start start_header_id header_start start_of_role start_of_turn turn",
    Role.OTHER_SPEAKER: "user observation inst",
    Role.STRAY: "end_of_turn eos bos pad",
}
ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}

ONLY_AS_TOKENS = frozenset(
    {"plugin", "interpreter", "args", "start", "channel", "constrain", "message", "turn", "user", "observation", "inst"}
)
"""Markup between bars or in capitals and square brackets, but ordinary XML when written like `<user>`."""

IN_SQUARE_BRACKETS = frozenset(
    {"think", "tool_call", "tool_calls", "tool_request", "end_tool_request", "tool_result", "tool_results"}
    | {"args", "call_id", "inst"}
)

SPELLINGS = {
    "thinking": "think",
    "start_thinking": "think",
    "end_thinking": "/think",
    "begin_of_thought": "think",
    "end_of_thought": "/think",
    "inner_prefix": "think",
    "inner_suffix": "/think",
    "tool_calls_begin": "tool_calls",
    "tool_calls_end": "/tool_calls",
    "tool_calls_section_begin": "tool_calls",
    "tool_calls_section_end": "/tool_calls",
    "tool_call_section_begin": "tool_calls",
    "tool_call_section_end": "/tool_calls",
    "tool_call_begin": "tool_call",
    "tool_call_start": "tool_call",
    "tool_call_end": "/tool_call",
    "start_function_call": "tool_call",
    "end_function_call": "/tool_call",
    "python_start": "tool_calls",
    "python_end": "/tool_calls",
    "start_action": "tool_calls",
    "end_action": "/tool_calls",
    "action_start": "tool_call",
    "action_end": "/tool_call",
    "tools_prefix": "tool_calls",
    "tools_suffix": "/tool_calls",
    "end_tool_request": "/tool_request",
    "tool_outputs_begin": "tool_outputs",
    "tool_outputs_end": "/tool_outputs",
    "tool_output_begin": "tool_output",
    "tool_output_end": "/tool_output",
    "tool_response_start": "tool_response",
    "tool_response_end": "/tool_response",
    "start_function_response": "tool_response",
    "end_function_response": "/tool_response",
    "start_tool_result": "tool_result",
    "end_tool_result": "/tool_result",
}
"""Other words for a tag; a slash makes it the closing one."""

# Calls in JSON.
NAME_KEYS = ("name", "tool_name", "function_name", "tool", "function", "action", "recipient_name")
ARGUMENT_KEYS = (
    *("arguments", "parameters", "args", "params", "input"),
    *("tool_input", "action_input", "tool_args", "tool_arguments", "kwargs"),
)
ENVELOPE_KEYS = ("tool_calls", "function_calls", "tool_uses", "tool_call", "function_call", "functionCall", "function")
LABEL_KEYS = ("id", "type", "index", "tool_call_id", "call_id")
NAME_PREFIXES = ("call:", "functions.", "function.", "functions:", "tools.", "tool.", "default_api.")
RAW_QUOTES = ('<|"|>', "<escape>")

# Calls in XML elements.
NAME_ELEMENTS = ("name", "tool_name", "function_name")
ARGUMENT_ELEMENTS = ("arguments", "parameters", "args", "input")

# Fences, by their language.
CALL_FENCES = ("tool_code", "tool_call", "tool_calls", "tool_use", "tool", "function_call")
RESULT_FENCES = ("tool_output", "tool_outputs", "tool_result", "tool_response")
DATA_FENCES = ("", "json", "jsonl", "json5", "jsonc", "xml")
PYTHON_FENCES = ("python", "py")

# Labels that start a line.
ACTIONS = {"Action:": "Action Input:", "✿FUNCTION✿:": "✿ARGS✿:"}
RESULT_LABELS = ("Observation:", "✿RESULT✿")
THOUGHT_LABEL, ANSWER_LABEL = "Thought:", "Final Answer:"
LIST_LABEL = "functools"
HEADER_LABELS = (
    *("to=functions.", "commentary to=functions.", "assistant to=functions."),
    *("assistant<|channel|>", "analysis<|message|>", "final<|message|>"),
)
OWN_SPEAKERS = ("assistant", "model", "")
