"""The `reply_policy` plugin: whether a bundle is meant for this agent, and whether to answer it."""
