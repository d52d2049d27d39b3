"""The `registry` plugin: who the agents are, what each can do, and whether it is online."""
