"""What a model is told of a platform's limits."""

from hubbub.schemas import Capabilities


def platform_rules(can: Capabilities) -> list[str]:
    unit = "bytes" if can.length_unit == "bytes" else "characters"
    rules = (
        not can.markdown and "This platform shows no Markdown, so write plain text.",
        can.max_length and f"A message holds {can.max_length} {unit}, and a longer one is split.",
        can.max_lines and f"Write at most {can.max_lines} short lines, with no lists: the rest is cut.",
    )
    return [rule for rule in rules if rule]
