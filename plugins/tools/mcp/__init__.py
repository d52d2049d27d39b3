"""The Model Context Protocol: other servers' tools for an agent, and an agent for other clients."""
