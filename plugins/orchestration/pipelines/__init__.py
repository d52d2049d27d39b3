"""The `pipelines` plugin: stages that are tasks, wired together in a file."""
