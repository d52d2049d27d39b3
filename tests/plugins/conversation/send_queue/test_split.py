import random
import re

import pytest
from markdown_it import MarkdownIt
from wcwidth import iter_graphemes

from hubbub.plugins.conversation.send_queue.chatty import messages_of
from hubbub.plugins.conversation.send_queue.split import Limit, split

FAMILY = "👨\u200d👩\u200d👧\u200d👦"
WORDS = [
    "a",
    "word",
    "a_b",
    "(v2.1)!",
    "end.",
    "so,",
    "你好",
    "这是一句话。",
    "🚀",
    FAMILY,
    "🇩🇪🇫🇷",
    "e\u0301",
    "👍🏽",
    "किं",
]
WHOLE = ["[the full guide](https://x.org/a_(b))", "`git log -p`", "https://x.org/a,b?c=d", "**bold words**"]
SIZES = {
    "characters": len,
    "utf16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda t: len(t.encode()),
}


def fences(text):
    return [(token.info, token.content) for token in MarkdownIt().parse(text) if token.type == "fence"]


def squeezed(text):
    return re.sub(r"```\w*|\s", "", text)


def document(rng):
    def line(words):
        return "".join(rng.choice(words) + rng.choice([" ", " ", ""]) for _ in range(rng.randint(1, 30))).strip()

    def block():
        if rng.random() < 0.3:
            code = "\n".join(" " * rng.choice([0, 4]) + line(WORDS) for _ in range(rng.randint(1, 12)))
            return f"```{rng.choice(['', 'python'])}\n{code}\n```"
        return line(WORDS + [f" {span} " for span in WHOLE])

    return "".join(block() + rng.choice(["\n", "\n\n"]) for _ in range(rng.randint(1, 10))).strip()


@pytest.mark.parametrize("unit", SIZES)
def test_pieces_fit_keep_their_code_and_spans_and_lose_nothing(unit):
    for seed in range(150):
        rng = random.Random(seed)
        text, most, taken = document(rng), rng.choice([80, 150, 400]), rng.choice([0, 0, 20, 70])
        first, *rest = pieces = split(text, Limit(most, unit), taken)
        assert SIZES[unit](first) + taken <= most, seed
        assert all(0 < SIZES[unit](piece) <= most for piece in rest), seed
        assert squeezed("\n".join(pieces)) == squeezed(text), seed
        assert all(piece.count("```") % 2 == 0 for piece in pieces), seed
        for language in ("", "python"):
            code = ["".join(c for t in texts for i, c in fences(t) if i == language) for texts in (pieces, [text])]
            assert code[0].replace("\n", "") == code[1].replace("\n", ""), seed
        for span in (*WHOLE, FAMILY, "🇩🇪", "🇫🇷", "e\u0301", "👍🏽", "किं"):
            assert sum(piece.count(span) for piece in pieces) == text.count(span), (seed, span)


def test_any_text_at_any_limit_ends_and_loses_no_letter():
    signs = [
        "```",
        "~~~",
        "`",
        "\n",
        "\n",
        "\r\n",
        " ",
        "\t",
        "x",
        "中",
        "🚀",
        "\u200d",
        "[",
        "](",
        ")",
        "> ",
        "- ",
        "\0",
    ]
    for seed in range(3000):
        rng = random.Random(seed)
        text, limit = "".join(rng.choices(signs, k=rng.randint(1, 80))), Limit(rng.randint(4, 60), rng.choice([*SIZES]))
        pieces = split(text, limit, rng.choice([0, 3]))
        assert all(limit.size(piece) <= limit.most for piece in pieces), seed
        assert all(sum(piece.count(sign) for piece in pieces) >= text.count(sign) for sign in "x中🚀"), seed


def test_4500_rockets_make_pieces_of_at_most_4096_utf16_units():
    assert [len(piece) for piece in split("🚀" * 4500, Limit(4096, "utf16"))] == [2048, 2048, 404]


@pytest.mark.parametrize("grapheme", [FAMILY, "🇩🇪", "e\u0301", "1\ufe0f\u20e3", "\u1112\u1161\u11ab"])
def test_no_cut_falls_inside_a_grapheme(grapheme):
    pieces = split(grapheme * 200, Limit(101, "bytes"))
    assert [found for piece in pieces for found in iter_graphemes(piece)] == [grapheme] * 200


def test_a_link_across_the_cut_moves_to_the_next_piece():
    link = "[the release notes](https://example.org/a_b)"
    assert split(f"{'x' * 4080}{link} a_b (v2.1)!", Limit(4096, "utf16")) == ["x" * 4080, f"{link} a_b (v2.1)!"]


def test_long_code_is_closed_and_opened_again_with_its_language():
    code = "".join(f"    print({number:03})  # a line\n" for number in range(172))
    pieces = split(f"Here:\n\n```python\n{code}```\nDone.", Limit(2000))
    assert len(pieces) == 3
    assert [info for piece in pieces for info, _ in fences(piece)] == ["python"] * 3
    assert "".join(content for piece in pieces for _, content in fences(piece)) == code


@pytest.mark.parametrize(
    "text",
    [
        "1. Run:\n\n    ```sh\n" + "    echo one\n" * 30 + "    ```\n2. Done",
        "- ```sh\n" + "  echo one\n" * 30 + "  ```",
        "> ```sh\n" + "> echo one\n" * 30 + "> ```",
        "~~~sh\n" + "echo one\n" * 30 + "~~~",
        "```sh\n" + "echo one\n" * 30,
    ],
)
def test_code_in_a_list_in_a_quote_or_left_open_is_code_in_every_piece(text):
    found = [fence for piece in split(text, Limit(100)) for fence in fences(piece)]
    assert ({info for info, _ in found}, "".join(code for _, code in found)) == ({"sh"}, "echo one\n" * 30)


def test_a_fence_inside_a_longer_one_is_code():
    pieces = split("````md\n" + "```\nx\n```\n" * 20 + "````", Limit(60))
    assert "".join(code for piece in pieces for _, code in fences(piece)) == "```\nx\n```\n" * 20


def test_cuts_prefer_paragraphs_and_then_sentences_in_both_languages():
    assert split("One two three. Four.\n\nFive. Six seven.", Limit(30)) == ["One two three. Four.", "Five. Six seven."]
    assert split("One two three four. Five six, seven", Limit(30)) == ["One two three four.", "Five six, seven"]
    assert split("他说：“今天天气很好。”我们，去公园散步吧！", Limit(17)) == [
        "他说：“今天天气很好。”",
        "我们，去公园散步吧！",
    ]


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        ("Sure! Ask Dr. Lee, e.g. On 3.5 days. Bye.", ["Sure!", "Ask Dr. Lee, e.g. On 3.5 days.", "Bye."]),
        ("好的！他说“行。可以。”就走了。明天见。🙂", ["好的！", "他说“行。可以。”就走了。", "明天见。🙂"]),
        (
            "Hi. Yo. A long third sentence. And a long fourth.",
            ["Hi. Yo.", "A long third sentence.", "And a long fourth."],
        ),
        ("Try `a. B`. Then stop.", ["Try `a. B`.", "Then stop."]),
        ("Steps. Here:\n1. One\n2. Two", ["Steps. Here:\n1. One\n2. Two"]),
        ("Look. Here:\n```\nx\n```", ["Look. Here:\n```\nx\n```"]),
    ],
)
def test_a_short_reply_is_typed_as_a_few_messages(text, messages):
    assert messages_of(text, 3) == messages
