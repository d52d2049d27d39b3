// Requests to the server, and who is signed in.

import { language, t } from "./dom.js";

export const session = {};

/** With a body it posts. A refusal is thrown, with its `status`. */
export async function api(path, { query = {}, body, signal } = {}) {
  const search = new URLSearchParams({ ...query, agent: session.agent ?? localStorage.agent ?? "", language });
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": session.csrf ?? "" };
  let response;
  try {
    response = await fetch(`${path}?${search}`, body ? { method: "POST", headers, body: JSON.stringify(body), signal } : { signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error(t("Hubbub does not answer. Is it running?", "Hubbub 没有响应，它还在运行吗？"));
  }
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  if (answer.error?.code === "signed_out") dispatchEvent(new Event("signed-out"));
  const message = answer.error?.message ?? `HTTP ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Ends at once if the page is left. */
export const pause = (seconds, signal) =>
  new Promise((resolve) => {
    const done = () => (signal.removeEventListener("abort", done), resolve());
    signal.addEventListener("abort", done);
    setTimeout(done, seconds * 1000);
  });
