"""`hubbub emotion`."""

from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, inputs

if TYPE_CHECKING:
    from hubbub.schemas import Emotion

AT_A_TIME = 128


@click.command()
@click.argument("text", nargs=-1, required=True)
@common_options
def emotion(options: Options, text: tuple[str, ...]) -> None:
    """Show what a text seems to feel. With `-`, do so for each line of input."""
    import trio

    from hubbub.schemas import Appraiser

    async def read(lines: trio.MemorySendChannel[str]) -> None:
        async with lines:
            async for line in inputs(text):
                await lines.send(line)

    async def work(appraiser: Appraiser) -> None:
        """Lines that are already there go to a model together, and none waits for more to come."""
        sender, lines = trio.open_memory_channel[str](AT_A_TIME)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read, sender)
            async for first in lines:
                ready = [first, *(lines.receive_nowait() for _ in range(lines.statistics().current_buffer_used))]
                for found in await appraiser.appraise(ready):
                    options.show(found, _line(found))

    options.serve("emotion", work, Appraiser)


def _line(found: "Emotion") -> str:
    figures = "  ".join(f"{name} {getattr(found, name):.2f}" for name in ("valence", "arousal", "dominance", "stress"))
    return f"{figures}  {', '.join(found.labels)}"
