"""The `tasks` plugin: durable tasks in the store, run under the lease of their chat."""
