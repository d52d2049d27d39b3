"""The `audit` plugin, which the sandbox enables. It is per process, so that plugins without an agent can use it."""
