"""The built-in plugins. They are enabled by entry-point name; their modules are private."""
