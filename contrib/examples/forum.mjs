// A toy forum with one room and one person: `node forum.mjs [--port N] [--no-files]`. It needs no package.
// Adapters call it over HTTP. The person is played on standard input: by `hubbub conformance`, or by you, typing.

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";

const options = { port: { type: "string", default: "0" }, "no-files": { type: "boolean" } };
const { port, "no-files": noFiles } = parseArgs({ options }).values;
const unread = []; // the person's posts, until the adapter is done with them
const uploads = new Map(); // the person's files, by post
const written = new Map(); // the bot's posts, by id
const keys = new Map(); // the id that each idempotency key got
const news = new EventEmitter().setMaxListeners(0);

function post(fields) {
  const id = randomUUID();
  unread.push({ id, author: { id: "101", name: "user" }, text: "", to_bot: false, ...fields });
  news.emit("post");
  return id;
}

const api = {
  async "/next"({ done }) {
    if (unread[0]?.id === done) unread.shift();
    if (!unread.length) await once(news, "post", { signal: AbortSignal.timeout(2000) }).catch(() => {});
    return unread[0] ?? null;
  },
  "/write"({ key, replaces, text, buttons = [], data }) {
    if (!keys.has(key)) {
      keys.set(key, replaces ?? randomUUID());
      written.set(keys.get(key), { text, buttons, data });
      console.error("bot:", data ? "(a file)" : text.slice(0, 2000));
    }
    return keys.get(key);
  },
  "/file": ({ id }) => uploads.get(id),
};

const server = createServer(async (request, response) => {
  try {
    response.end(JSON.stringify(await api[request.url](await json(request))));
  } catch {
    response.writeHead(400).end();
  }
});
await once(server.listen(Number(port), "127.0.0.1"), "listening");

// The control protocol of `hubbub conformance`: a greeting, and then one line of JSON for each that comes in.
const posts = () => [...written.values()];
const control = {
  say: ({ text, mention }) => post({ text, to_bot: mention }),
  shown: () => posts().flatMap(({ text, data }) => (data ? [] : [text])),
  pinged: () => false, // this forum has no way to alert everyone
  drop: () => server.closeAllConnections(),
  post_file({ name, data }) {
    if (!noFiles) uploads.set(post({ file: { name, size: Buffer.byteLength(data, "base64") } }), data);
    return !noFiles;
  },
  files: () => posts().flatMap(({ data }) => data ?? []),
  press({ label }) {
    const button = posts().flatMap(({ buttons }) => buttons).findLast((each) => each.label === label);
    post({ text: button.text, pressed: true });
  },
};

console.log(JSON.stringify({ chat_id: "lobby", env: { FORUM_URL: `http://127.0.0.1:${server.address().port}` } }));
for await (const line of createInterface({ input: process.stdin })) {
  if (line.startsWith("{")) {
    const request = JSON.parse(line);
    console.log(JSON.stringify({ result: control[request.do](request) }));
  } else {
    control.say({ text: line, mention: true });
  }
}
process.exit();
