// Building elements, in the reader's language. Strings become text nodes, and never markup.

export const language = localStorage.language || (navigator.language.startsWith("zh") ? "zh" : "en");

export const t = (en, zh) => (language === "zh" && zh ? zh : en);

/** A server's `Words`: a string, or a phrase in both languages. */
export const words = (value) => (typeof value === "string" ? value : t(value.en, value.zh));

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "value" || name === "checked") element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const shown = (children) => children.flat(Infinity).filter((child) => child !== false && child != null && child !== "");

/** As in `h("p.note", {role: "alert"}, "text")`. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(document.createElement(tag), properties, children);
  element.classList.add(...classes.filter(Boolean));
  return element;
}

export const svg = (tag, properties, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export const put = (element, ...children) => element.replaceChildren(...shown(children));

export function address(page, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${page}${search && `?${search}`}`;
}

export function select(options, value, properties = {}) {
  const element = h("select", properties, options.map(([key, label]) => h("option", { value: key }, label)));
  element.value = value;
  return element;
}

let ids = 0;

export function labelled(label, control, hint) {
  const id = (control.id = `field-${++ids}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h("div.field", {}, h("label", { for: id }, label), control, hint && h("small", { id: `${id}-hint` }, coded(hint)));
}

/** What stands between backticks is set as code. */
export const coded = (text) => text.split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? h("code", {}, piece) : piece));

export const note = (text, tone = "") => h(`div.note.${tone}`, { role: tone === "bad" && "alert" }, coded(text));

export function toast(text, tone = "good") {
  const element = h(`div.toast.${tone}`, { onclick: () => element.remove() }, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12000 : 3500);
}

/** Runs a button's work, during which it cannot be pressed again. A fault is shown. */
export async function working(button, work, onFault = (error) => toast(error.message, "bad")) {
  if (button.getAttribute("aria-busy")) return;
  button.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    onFault(error);
  } finally {
    button.removeAttribute("aria-busy");
  }
}

export function dialog(title, body, buttons) {
  const cancel = h("button", { onclick: () => element.close() }, t("Cancel", "取消"));
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() },
    h("h2", {}, title), body, h("div.toolbar.end", {}, cancel, buttons));
  document.body.append(element);
  element.showModal();
  return element;
}

export const confirmed = (question) =>
  new Promise((resolve) => {
    const yes = h("button.primary", { onclick: () => box.close("yes") }, t("Yes", "确定"));
    const box = dialog(question, null, yes);
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });

export function moment(seconds) {
  const date = new Date(seconds * 1000), today = date.toDateString() === new Date().toDateString();
  const style = today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString(language) }, date.toLocaleString(language, style));
}
