// The widgets of `hubbub.schemas.pages`.

import { session } from "./api.js";
import { coded, h, labelled, moment, note, select, t, words } from "./dom.js";
import { chart, diagram, waterfall } from "./graphics.js";

const card = (title, ...children) => h("section.card", {}, words(title) && h("h2", {}, words(title)), children);

// A short text is not broken to make room for a long one beside it.
const brief = (text) => (text.split("\n").every((line) => line.length < 26) ? "brief" : "");

function cell(value, page) {
  if (Array.isArray(value)) return h("div.cells", {}, value.map((each) => cell(each, page)));
  if (!value.type) return words(value) && h(`span.${brief(words(value))}`, {}, words(value));
  return {
    badge: () => h(`span.badge.${value.tone}`, {}, words(value.text)),
    when: () => moment(value.time),
    goto: () => h(`a.${brief(words(value.label))}`, { href: page.link(value.query, value.page) }, words(value.label)),
    act: () => h(`button.${value.tone}`, { disabled: session.read_only, onclick: (event) => page.act(event.target, value) }, words(value.label)),
  }[value.type]();
}

function listing({ title, columns, rows, empty, more }, page) {
  const names = columns.map(words);
  const line = (row) => h("tr", {}, row.map((value, place) => h("td", { "data-label": names[place] }, cell(value, page))));
  return card(title,
    rows.length
      ? h("table", {}, h("thead", {}, h("tr", {}, names.map((name) => h("th", { scope: "col" }, name)))), h("tbody", {}, rows.map(line)))
      : h("p.empty", {}, coded(words(empty))),
    more && h("div.toolbar.end", {}, h("a.button", { href: page.more(more) }, t("Next page →", "下一页 →"))));
}

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").pop().replace(/^data:$/, "") });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

function control({ kind, value, options }) {
  if (kind === "choice") return select(options.map(([key, label]) => [key, words(label)]), value);
  if (kind === "files") return h("input", { type: "file", multiple: true });
  if (kind === "lines") return h("textarea", { value, rows: Math.min(Math.max(value.split("\n").length + 1, value.length / 90, 4), 24) | 0 });
  return h("input", { value, autocomplete: "off" });
}

function form({ title, fields, buttons }, page) {
  const controls = fields.map(control);
  const values = () => Object.fromEntries(fields.flatMap((field, n) => (field.kind === "files" ? [] : [[field.name, controls[n].value]])));
  const filled = async () => ({ values: values(), files: await Promise.all(controls.flatMap((each) => [...(each.files ?? [])]).map(encoded)) });
  const button = (each, place) =>
    h(`button.${each.tone || (place || each.type === "goto" ? "" : "primary")}`, { value: place, disabled: each.type === "act" && session.read_only }, words(each.label));
  const submit = (event) => {
    event.preventDefault();
    const pressed = buttons[event.submitter.value];
    if (pressed.type === "act") page.act(event.submitter, pressed, filled);
    else location.hash = page.link({ ...pressed.query, ...values() }, pressed.page);
  };
  const tall = fields.some((field) => field.kind === "lines");
  return card(title, h(`form.${tall ? "stack" : "row"}`, { onsubmit: submit },
    fields.map((field, place) => labelled(words(field.label), controls[place], words(field.hint))),
    h("div.toolbar", {}, buttons.map(button))));
}

export function code(text, diff) {
  const tone = (line) => ({ "+": "added", "-": "removed", "@": "place" })[line[0]] ?? "";
  return h("pre", { tabindex: 0 }, diff ? text.split("\n").map((line) => h(`div.${tone(line)}`, {}, line || " ")) : text);
}

const tile = ({ label, value, note, tone }) =>
  h(`div.card.tile.${tone}`, {}, h("h2", {}, words(label)), h("strong", {}, words(value)), h("small", {}, coded(words(note))));

const WIDGETS = {
  note: ({ text, tone }) => note(words(text), tone),
  toolbar: ({ items }, page) => h("div.toolbar", {}, items.map((item) => cell(item, page))),
  tiles: ({ items }) => h("div.tiles", {}, items.map(tile)),
  facts: ({ title, rows }, page) => card(title, h("dl", {}, rows.map(([name, value]) => [h("dt", {}, words(name)), h("dd", {}, cell(value, page))]))),
  listing,
  form,
  code: ({ title, text, diff }) => card(title, code(text, diff)),
  chart: (widget) => h("section.card.half", {}, chart(widget)),
  diagram: (widget, page) => card(widget.title, diagram(widget, page)),
  waterfall: (widget) => card(widget.title, waterfall(widget)),
};

export const draw = (widget, page) => WIDGETS[widget.type](widget, page);
