"""A look at YAML before it is loaded."""

MAX_NESTING = 64


def check_shape(source: str, *, aliases: bool) -> None:
    """Raises `ValueError` or `yaml.YAMLError`.

    PyYAML's time grows with the square of the depth, and a few lines of aliases can stand for gigabytes.
    """
    import yaml

    depth = 0
    for event in yaml.parse(source, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested deeper than {MAX_NESTING} levels")
        if not aliases and isinstance(event, yaml.AliasEvent):
            raise ValueError("it has an alias")
