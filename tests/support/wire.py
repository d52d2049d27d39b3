"""The adapter protocol as JSON Schemas and as an AsyncAPI document, made from the classes that travel."""

import json
from pathlib import Path

import msgspec

from hubbub import schemas

SCHEMAS = Path(__file__).parents[2] / "schemas"
ASYNCAPI = SCHEMAS / "asyncapi.json"
OWN = "hubbub.v1.adapter.{instance}"

# Each channel: its address, what the adapter does there, the event, its answer, and a summary.
CHANNELS = {
    "status": (f"{OWN}.status", "send", schemas.AdapterStatus, None, "Announce yourself, and repeat it every 10 s."),
    "in": (f"{OWN}.in", "send", schemas.Inbound, None, "Publish through JetStream, again until it acknowledges."),
    "send": (f"{OWN}.send", "receive", schemas.SendRequest, schemas.Receipt, "Send one part to the platform."),
    "lookup": (
        f"{OWN}.lookup",
        "receive",
        schemas.Lookup,
        schemas.LookedUp,
        "Tell of a chat, if you declare `lookups`.",
    ),
    "fetch": (f"{OWN}.fetch", "receive", schemas.Fetch, schemas.Uploaded, "Upload an attachment that you delivered."),
    "upload": (f"{OWN}.upload", "send", schemas.Upload, schemas.Uploaded, "Hand over one chunk of an attachment."),
    "download": (f"{OWN}.download", "send", schemas.Download, schemas.Chunk, "Get one chunk of an attachment."),
    "dead": ("hubbub.v1.dead.adapter.{instance}.{leaf}", "receive", schemas.Invalid, None, "Hear what was refused."),
}
PARAMETERS = {
    "instance": {"description": "The id of the adapter's instance in plugins.toml."},
    "leaf": {"description": "The last word of the subject that the event came on."},
}
EVENTS = list(dict.fromkeys(kind for _, _, *kinds, _ in CHANNELS.values() for kind in kinds if kind))


def ref(*path):
    return {"$ref": "/".join(["#", *path])}


def asyncapi():
    channels, operations = {}, {}
    for name, (address, action, event, answer, summary) in CHANNELS.items():
        parameters = {key: value for key, value in PARAMETERS.items() if f"{{{key}}}" in address}
        channels[name] = {"address": address, "parameters": parameters, "messages": messages(event)}
        operations[name] = {"action": action, "summary": summary, "channel": ref("channels", name)}
        if answer:  # it goes to the request's reply subject, which is known only then
            channels[f"{name}Reply"] = {"address": None, "messages": messages(answer)}
            operations[name]["reply"] = {"channel": ref("channels", f"{name}Reply")}
    _, definitions = msgspec.json.schema_components(EVENTS, ref_template="#/components/schemas/{name}")
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "A Hubbub adapter",
            "version": "1",
            "description": "What an adapter sends and receives. `hubbub.v1` stands for the setting `bus.prefix`.",
        },
        "defaultContentType": "application/json",
        "servers": {
            "bus": {
                "host": "{host}",
                "protocol": "nats",
                "variables": {"host": {"description": "`hubbub adapter credentials` prints it."}},
                "security": [{"type": "userPassword"}],
            }
        },
        "channels": channels,
        "operations": operations,
        "components": {
            "messages": {each.__name__: {"payload": ref("components", "schemas", each.__name__)} for each in EVENTS},
            "schemas": portable(definitions),
        },
    }


def messages(event):
    return {event.__name__: ref("components", "messages", event.__name__)}


def portable(schema):
    """Without msgspec's `discriminator`, which is OpenAPI's: AsyncAPI has another, and strict validators none."""
    if isinstance(schema, dict):
        return {key: portable(value) for key, value in schema.items() if key != "discriminator"}
    return [portable(item) for item in schema] if isinstance(schema, list) else schema


def generated():
    """Each generated file, with what it should hold."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    files = {SCHEMAS / "json" / f"{e.__name__}.json": dialect | portable(msgspec.json.schema(e)) for e in EVENTS}
    files[ASYNCAPI] = asyncapi()
    return {path: json.dumps(value, indent=2, ensure_ascii=False) + "\n" for path, value in files.items()}
