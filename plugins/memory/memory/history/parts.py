"""What history adds to the `memory` plugin."""

SERVICES: list[object] = []
TOOLS: list[object] = []
TASKS: list[object] = []
