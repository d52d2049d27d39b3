"""The `router` plugin: a model for each stage, fallback chains and concurrency caps."""
