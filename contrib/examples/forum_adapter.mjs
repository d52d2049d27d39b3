// An adapter for the toy forum of forum.mjs, with edits, buttons and files. It needs `npm install @nats-io/transport-node`.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";

const { NATS_URL, NATS_USER, NATS_PASSWORD, HUBBUB_SUBJECT: subject, FORUM_URL } = process.env;
const CHUNK_BYTES = 512 * 1024;
const capabilities = { operations: ["send", "edit"], edit_interval_seconds: 1, buttons: true, media: ["file"] };

const bus = await connect({
  servers: NATS_URL.split(","),
  user: NATS_USER,
  pass: NATS_PASSWORD,
  waitOnFirstConnect: true,
  maxReconnectAttempts: -1,
});

async function forum(path, body) {
  const signal = AbortSignal.timeout(20_000);
  const response = await fetch(FORUM_URL + path, { method: "POST", body: JSON.stringify(body), signal });
  if (!response.ok) throw new Error(`the forum answered ${response.status}`);
  return response.json();
}

const ask = async (leaf, body) => (await bus.request(`${subject}.${leaf}`, JSON.stringify(body), { timeout: 5000 })).json();

function answer(leaf, handle, failure) {
  const callback = async (error, request) =>
    error || request.respond(JSON.stringify(await handle(request.json()).catch((error) => failure(String(error)))));
  bus.subscribe(`${subject}.${leaf}`, { callback });
}

async function download(hash) {
  for (let data = Buffer.alloc(0); ; ) {
    const chunk = await ask("download", { hash, offset: data.length });
    if (chunk.error) return chunk;
    data = Buffer.concat([data, Buffer.from(chunk.data, "base64")]);
    if (data.length >= chunk.size) return { data: data.toString("base64") };
  }
}

async function send({ part_id, deadline, operation = "send", segments = [], target_id }) {
  if (deadline < Date.now() / 1000) return { status: "retry", reason: "it expired on its way" };
  if (!capabilities.operations.includes(operation)) return { status: "rejected", reason: `cannot ${operation}` };
  const all = (type) => segments.filter((segment) => segment.type === type);
  const [file] = all("file");
  const { data, error } = file ? await download(file.hash) : {};
  if (error) return { status: "rejected", reason: error };
  const text = all("text").map((segment) => segment.text).join("");
  // The forum writes each key once, so a repeat gets the first receipt.
  const id = await forum("/write", { key: part_id, replaces: target_id, text, buttons: all("button"), data });
  return { status: "sent", message_id: id };
}

async function upload({ media, sender_id, max_bytes }) {
  const data = Buffer.from(await forum("/file", { id: media.ref }), "base64");
  if (data.length > max_bytes) return { error: `it is larger than the limit of ${max_bytes} bytes` };
  for (let upload_id = randomUUID(), offset = 0; ; offset += CHUNK_BYTES) {
    const last = offset + CHUNK_BYTES >= data.length;
    const chunk = data.subarray(offset, offset + CHUNK_BYTES).toString("base64");
    const uploaded = await ask("upload", { upload_id, offset, last, sender_id, data: chunk });
    if (last || uploaded.error) return uploaded;
  }
}

async function deliver({ id, author, text, to_bot, pressed, file }) {
  const segments = [
    ...(to_bot ? [{ type: "mention", user_id: "bot" }] : []),
    file ? { type: "file", ref: id, ...file } : { type: "text", text },
  ];
  const event = { chat_id: "lobby", message_id: id, sender: author, bot_id: "bot", standalone: pressed, segments };
  const acknowledgement = await ask("in", event);
  if (acknowledgement.error) throw new Error(`JetStream: ${acknowledgement.error.description}`);
}

const report = (health) => bus.publish(`${subject}.status`, JSON.stringify({ ...health, capabilities }));

answer("send", send, (reason) => ({ status: "unknown", reason }));
answer("fetch", upload, (error) => ({ error }));
bus.subscribe(`${subject.replace(/adapter\.[^.]+$/, "dead.$&")}.>`, {
  callback: (error, letter) => error || console.error("Hubbub refused an event:", letter.json().reason),
});

for (let done; ; ) {
  try {
    // A post comes again until we name it as `done`, which we do only once JetStream has it.
    const post = await forum("/next", { done });
    if (post) await deliver(post);
    done = post?.id;
    report({ connected: true }); // `/next` waits 2 s at most, so this is the heartbeat too
  } catch (error) {
    report({ connected: false, detail: String(error) });
    await sleep(1000);
  }
}
