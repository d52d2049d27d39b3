"""The `dispatcher` plugin: tasks for any agent on any worker. The store has their state, and the bus only wakes."""
