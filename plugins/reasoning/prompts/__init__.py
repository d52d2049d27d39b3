"""The operator's templates and the agent's character."""
