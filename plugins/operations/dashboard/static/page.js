// A plugin's page: fetching its widgets, keeping them fresh, and passing on what is pressed.

import { api, pause } from "./api.js";
import { address, confirmed, h, note, put, toast, words, working } from "./dom.js";
import { draw } from "./widgets.js";

const FOCUSABLE = "a, button, summary, input, select, textarea";

export async function showPage(main, { name, query, signal }) {
  const path = `api/pages/${encodeURIComponent(name)}`;
  const fault = h("div"), body = h("div.widgets"), result = h("div.widgets", { tabindex: -1 });
  let drawn = [];

  const page = {
    link: (to, other) => address(other || name, to),
    more: (to) => address(name, { ...query, ...to }),
    act: (button, act, form = async () => ({})) => working(button, () => press(act, form)),
  };

  async function press(act, form) {
    if (words(act.confirm) && !(await confirmed(words(act.confirm)))) return;
    const { values, files } = await form();
    const done = await api(path, { query, body: { action: act.action, values: { ...values, ...act.values }, files } });
    if (words(done.text)) toast(words(done.text));
    put(result, done.widgets.map((widget) => draw(widget, page)));
    if (done.widgets.length) return result.focus({ preventScroll: true }), result.scrollIntoView({ behavior: "smooth" });
    if (done.query && page.link(done.query) !== location.hash) return (location.hash = page.link(done.query));
    if (done.query) drawn = [];
    await refresh();
  }

  // Only what has changed is drawn anew, so that typed text, an opened step and the focus all stay.
  async function refresh() {
    const { widgets, refresh_seconds } = await api(path, { query, signal });
    const texts = widgets.map((widget) => JSON.stringify(widget));
    widgets.forEach((widget, place) => {
      if (texts[place] === drawn[place]) return;
      const old = body.children[place], fresh = draw(widget, page);
      const focused = old ? [...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement) : -1;
      old ? old.replaceWith(fresh) : body.append(fresh);
      // Never onto a button: its row may now be another's, and the next key would approve that.
      if (fresh.querySelectorAll(FOCUSABLE)[focused]?.matches(":not(button)")) fresh.querySelectorAll(FOCUSABLE)[focused].focus();
    });
    while (body.children.length > widgets.length) body.lastChild.remove();
    drawn = texts;
    put(fault);
    return refresh_seconds;
  }

  put(main, fault, body, result);
  const seconds = await refresh();
  while (seconds && !signal.aborted) {
    await pause(seconds, signal);
    if (!document.hidden) await refresh().catch((error) => put(fault, note(error.message, "bad")));
  }
}
