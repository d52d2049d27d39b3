"""A scope as the stores and indexes hold it."""

from hubbub.schemas import Scope


def pack_scope(scope: Scope) -> str:
    return f"{scope.kind}:{scope.id}"
