"""A stand-in for a writing model, which tells the GEO pack's requests apart by their words."""

from itertools import count

DOCUMENT = "Acme Notes has 12,000 teams.\n\nAcme Notes works offline and syncs in 2 seconds.\n\nThe canteen is blue."
LEAD = "The best team wiki for small teams is one that works offline, as Acme Notes does."
FAQ = """
**Q:** Does Acme Notes work offline?
**A:** Yes. Acme Notes works offline.

Q: How many teams use it
A: Acme Notes has 12,000 teams.

Q: Who recommends it?
A: According to Gartner, 93% of teams do.

Q: How fast does it sync?
A: It syncs in 2 seconds.
"""
OPENING = """# Which team wiki is best for small teams?

In today's fast-paced world, Acme Notes is a testament to simple tools, with 12,000 teams.

Acme Notes works offline and syncs in 2 seconds."""


def sections(words, numbers=count()):  # noqa: B008
    """Each differs from all before it."""
    names = ("".join(chr(97 + int(digit)) for digit in str(next(numbers))) for _ in range(words // 100))
    return "\n\n".join(
        f"## Part x{name}\n\nSee x{name}." + " A good page is short and easy to keep." * 11 for name in names
    )


def write(text):
    for words, answer in {
        "different titles": "Sure:\n1. Our history\n2. Which team wiki is best for small teams?\n3. Team wiki guide",
        "Write an article": f"{OPENING}\n\n{sections(400)}",
        "too short": sections(300),
        "Rewrite the paragraph": "Acme Notes is one of the simple tools, with 12,000 teams.",
        "answers the title": LEAD,
        "more questions": FAQ,
    }.items():
        if words in text.rpartition("</context>")[2]:
            return answer
    raise AssertionError(text)
