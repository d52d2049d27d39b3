import random
import subprocess
import sys

import pytest

from hubbub.plugins.conversation.send_queue.plain import plain


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("# Title #\n\n**Bold**, *slanted*, _also_ and ***both***.", "Title\n\nBold, slanted, also and both."),
        ("## C#\nText", "C#\nText"),
        ("Title\n=====\nText", "Title\nText"),
        ("**a *b* c** and __two words__, *Done.*", "a b c and two words, Done."),
        ("**注意：**这是**重点**内容", "注意：这是重点内容"),
        ("**Name**(s): **`a_b`**", "Name(s): a_b"),
        ("Use `**kwargs` or `` a`b ``.", "Use **kwargs or a`b."),
        ("Run:\n```python\n# x **y**\n\n    a = `b`\n```\nDone", "Run:\n# x **y**\n\n    a = `b`\nDone"),
        ("```\nleft *open*\nlast", "left *open*\nlast"),
        ("````\n```\nx\n```\n````", "```\nx\n```"),
        ('[the **guide**](https://x.org/a_(b)?c=*d* "Title")', "the guide (https://x.org/a_(b)?c=*d*)"),
        ("![a cat](https://x.org/c.png) <https://x.org>", "a cat (https://x.org/c.png) https://x.org"),
        ("[https://x.org](https://x.org), **https://x.org/_a_**", "https://x.org, https://x.org/_a_"),
        ("* one\n  + **two**\n\n7. seven\n8. eight", "- one\n  - two\n\n7. seven\n8. eight"),
        ("| a | **b** |\n|---|:-:|\n| 1 | `2` |", "| a | b |\n| 1 | 2 |"),
        ("> **quoted**\r\n\r\n***\r\nend", "> quoted\n\n---\nend"),
    ],
)
def test_marks_go_and_content_stays(markdown, text):
    assert plain(markdown) == text


@pytest.mark.parametrize(
    "text",
    [
        "a_b and snake_case_name, __init__ and _private",
        "2*3*4, 2 * 3 * 4, 2**3**4, (a+b)*(c+d)*(e), 长*宽*高",
        "f(*args, **kwargs) and g(**a, **b)",
        "*.py, src/*/test/*.py, **/*.md and **/a/**",
        "<tag> a<b>c &amp; List<int>",
        r"C:\Users\_me\*.txt and \\server\share, \d+\.\d*",
        "handlers[0](event.data) and m[i](x)",
        "#hashtag, and the price is ~~10~~ 8",
        "see [1]\n\n[1]: https://x.org/a",
        "    indented **code**",
        "```\n```",
    ],
)
def test_what_only_looks_like_markup_is_untouched(text):
    assert plain(text) == text
    assert plain(f"**Note**\n\n{text}\n\nend").replace("\n", "") in (f"Note{text}end".replace("\n", ""), "Noteend")


def test_no_word_is_lost_from_any_mix_of_marks():
    marks = [
        "*",
        "**",
        "_",
        "`",
        "\n```\n",
        "\n",
        "\n\n",
        " ",
        "# ",
        "- ",
        "* ",
        "> ",
        "|",
        "\n-|-\n",
        "\n===\n",
        "[",
        "](/",
    ]
    for seed in range(3000):
        rng = random.Random(seed)
        text = "".join(rng.choices([*marks, ")", "\t", "\r", "\0", " w x ", " w x "], k=rng.randint(1, 30)))
        assert plain(text).count("w") == text.count("w"), (seed, text)


def test_text_without_markup_loads_no_parser():
    code = f"import sys; from {plain.__module__} import plain; plain('Hi, a_b.'); print('markdown_it' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
