"""The `task_board` plugin: tools with which an agent defers, delegates and follows work."""
