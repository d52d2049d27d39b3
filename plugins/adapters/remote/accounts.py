"""An outside adapter's NATS account.

A user's permissions alone would not confine it. They do not cover reply subjects, and JetStream sends its
acknowledgement to whichever one a publish names, its own API included. Across accounts, the server replaces a
request's reply subject, and delivers the answer in the asker's account alone.
"""

import json
from typing import Any

Account = dict[str, Any]


def name_of(adapter: str) -> str:
    """Of its account, and of the one user in it."""
    return f"adapter-{adapter}"


def account(adapter: str, password: str, prefix: str, home: str) -> Account:
    """`home` is Hubbub's account."""
    own = f"{prefix}.adapter.{adapter}"
    says = [f"{own}.{leaf}" for leaf in ("in", "status", "upload", "download")] + [f"_INBOX.{own}.>"]
    # As streams, since NATS 2.9 does not report that an imported service has no responder. A send to an adapter
    # that is away would time out, and count as perhaps sent.
    hears = [f"{own}.send", f"{own}.fetch", f"{own}.lookup", f"{prefix}.dead.adapter.{adapter}.>"]
    permissions = {"publish": says, "subscribe": [*hears, "_INBOX.>"]}
    return {
        "users": [{"user": name_of(adapter), "password": password, "permissions": permissions}],
        "imports": [
            {kind: {"account": home, "subject": subject}}
            for kind, subjects in (("service", says), ("stream", hears))
            for subject in subjects
        ],
    }


def exports(guests: dict[str, Account]) -> list[dict[str, Any]]:
    """What Hubbub's account must export for their imports, each to its one importer."""
    return [
        {kind: source["subject"], "accounts": [name]}
        for name, guest in guests.items()
        for entry in guest.get("imports", ())
        for kind, source in entry.items()
    ]


def server_config(name: str, guest: Account, home: str) -> str:
    """What to add to a server that Hubbub does not run."""

    def listed(key: str, items: list[Any]) -> str:
        lines = "".join(f"      {json.dumps(item, ensure_ascii=False)}\n" for item in items)
        return f"    {key}: [\n{lines}    ]\n"

    return (
        f"accounts {{\n  {home}: {{  # the account of the user in [bus]. Keep its `jetstream` and its `users`\n"
        f"{listed('exports', exports({name: guest}))}  }}\n"
        f'  "{name}": {{\n{listed("users", guest["users"])}{listed("imports", guest["imports"])}  }}\n}}'
    )
