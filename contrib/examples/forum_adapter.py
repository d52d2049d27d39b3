"""An adapter for the toy forum of forum.mjs, with text alone. It needs only `pip install nats-py`."""

import asyncio
import json
import time
from os import environ as env
from typing import Any
from urllib.request import urlopen

import nats


async def forum(path: str, **body: object) -> Any:
    return await asyncio.to_thread(lambda: json.load(urlopen(env["FORUM_URL"] + path, json.dumps(body).encode(), 20)))


async def send(part: dict[str, Any]) -> dict[str, str]:
    if part["deadline"] < time.time():
        return {"status": "retry", "reason": "it expired on its way"}
    if part.get("operation", "send") != "send":
        return {"status": "rejected", "reason": "this adapter can only send"}
    text = "".join(segment.get("text", "") for segment in part.get("segments", []))
    try:  # the forum writes each key once, so a repeat gets the first receipt
        return {"status": "sent", "message_id": await forum("/write", key=part["part_id"], text=text)}
    except Exception as error:
        return {"status": "unknown", "reason": repr(error)}


async def main() -> None:
    async def answer(request: Any) -> None:
        await request.respond(json.dumps(await send(json.loads(request.data))).encode())

    login: Any = {"user": env["NATS_USER"], "password": env["NATS_PASSWORD"], "max_reconnect_attempts": -1}
    bus, subject, done = await nats.connect(env["NATS_URL"].split(","), **login), env["HUBBUB_SUBJECT"], None
    await bus.subscribe(f"{subject}.send", cb=answer)
    while True:
        try:  # a post comes again until we name it as `done`, which we do only once JetStream has it
            if post := await forum("/next", done=done):
                segments = [{"type": "mention", "user_id": "bot"}] * post["to_bot"] + [
                    {"type": "text", "text": post["text"]}
                ]
                event = {"chat_id": "lobby", "message_id": post["id"], "sender": post["author"], "bot_id": "bot"}
                await bus.jetstream().publish(f"{subject}.in", json.dumps(event | {"segments": segments}).encode())
                done = post["id"]
            await bus.publish(f"{subject}.status", b'{"connected": true}')  # `/next` waits 2 s at most
        except Exception as error:
            await bus.publish(f"{subject}.status", json.dumps({"connected": False, "detail": repr(error)}).encode())
            await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(main())
