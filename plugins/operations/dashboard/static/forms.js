// Forms from JSON Schemas. A field calls `set` with its new value, or with undefined to leave the key out.

import { coded, h, labelled, put, select, t } from "./dom.js";

export const isKept = (value) => value?.$kept !== undefined;
export const isTable = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !isKept(value);

/** With references followed, and without the choice of null. What can be several things has no type. */
function resolved(schema, root) {
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return resolved({ ...root.$defs[$ref.split("/").pop()], description: undefined, ...own }, root);
  const choices = anyOf?.filter(({ type }) => type !== "null");
  return choices?.length === 1 ? resolved({ ...choices[0], ...own }, root) : own;
}

const written = (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));

function parsed(text) {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return text;
  }
}

function secret(value, set) {
  const placeholder = isKept(value) ? t("Kept. Type to replace it", "已保存，输入以替换")
    : value?.includes("${") ? t(`From ${value}. Type to replace it`, `来自 ${value}，输入以替换`) : "";
  return h("input", { type: "password", autocomplete: "new-password", placeholder, value: placeholder ? "" : (value ?? ""),
    oninput: ({ target }) => set(target.value || (placeholder ? value : undefined)) });
}

function choice(schema, value, set) {
  const values = schema.enum ?? [true, false];
  const label = (each) => (each === true ? t("yes", "是") : each === false ? t("no", "否") : written(each));
  const usual = schema.default == null ? t("not set", "未设置") : `${label(schema.default)} ${t("(default)", "（默认）")}`;
  const all = value === undefined || values.includes(value) ? values : [...values, value];
  return select([["", usual], ...all.map((each) => [JSON.stringify(each), label(each)])], JSON.stringify(value) ?? "",
    { onchange: ({ target }) => set(target.value ? JSON.parse(target.value) : undefined) });
}

function lines(schema, item, value, set) {
  const before = [value ?? []].flat();
  const read = (line) => before.find((old) => written(old) === line) ?? (item.type === "string" ? line : parsed(line));
  const changed = ({ target }) => {
    const items = target.value.split("\n").map((line) => line.trim()).filter(Boolean).map(read);
    set(items.length || value?.length === 0 ? items : undefined);
  };
  const placeholder = schema.default?.length ? schema.default.map(written).join("\n") : t("One on each line", "每行一个");
  return h("textarea", { value: before.map(written).join("\n"), rows: Math.min(before.length + 2, 10), placeholder, oninput: changed });
}

function scalar(name, schema, value, set) {
  if (isKept(value) || schema.format === "password") return secret(value, set);
  if (schema.enum || schema.type === "boolean") return choice(schema, value, set);
  const long = name === "instructions" || written(value).includes("\n");
  return h(long ? "textarea" : "input", {
    value: written(value), placeholder: written(schema.default), rows: long && 6, autocomplete: "off", spellcheck: String(long),
    oninput: ({ target }) => set(target.value === "" ? undefined : schema.type === "string" ? target.value : parsed(target.value)),
  });
}

const group = (name, schema, open, ...children) =>
  h("details.group", { open }, h("summary", {}, name), schema.description && h("small", {}, coded(schema.description)), children);

const removable = (element, remove) => h("div.item", {}, element, h("button.plain.bad", { type: "button", onclick: remove }, t("Remove", "移除")));

function list(name, schema, item, root, value, set) {
  const items = value === undefined && item.format === "password" ? [undefined] : [value ?? []].flat(), box = h("div.stack");
  const report = () => {
    const filled = items.filter((each) => each !== undefined);
    set(filled.length === 1 && value !== undefined && !Array.isArray(value) ? filled[0] : filled.length ? filled : undefined);
  };
  const draw = () => put(box,
    items.map((each, place) => removable(field(`${name} ${place + 1}`, item, root, each, (next) => ((items[place] = next), report()), true),
      () => (items.splice(place, 1), report(), draw()))),
    h("div", {}, h("button", { type: "button", onclick: () => (items.push(undefined), draw()) }, t("Add", "添加"))));
  draw();
  return group(name, schema, items.length > 0, box);
}

function dictionary(name, schema, item, root, value, set) {
  const entries = new Map(Object.entries(value ?? {})), box = h("div.stack");
  const report = () => {
    const filled = [...entries].filter(([, each]) => each !== undefined);
    set(filled.length ? Object.fromEntries(filled) : undefined);
  };
  const key = h("input", { placeholder: t("A new name", "新名称"), "aria-label": `${name}: ${t("a new name", "新名称")}` });
  const add = () => key.value.trim() && (entries.set(key.value.trim(), entries.get(key.value.trim())), (key.value = ""), draw());
  const draw = () => put(box,
    [...entries].map(([own, each]) => removable(field(own, item, root, each, (next) => (entries.set(own, next), report()), true),
      () => (entries.delete(own), report(), draw()))),
    h("div.item", {}, key, h("button", { type: "button", onclick: add }, t("Add", "添加"))));
  draw();
  return group(name, schema, entries.size > 0, box);
}

export function field(name, given, root, value, set, open = false) {
  const schema = resolved(given, root);
  if (schema.properties && !isKept(value)) return group(name, schema, open || value !== undefined, fields(schema, root, value, set));
  if (schema.type === "object") {
    const item = Object.values(schema.patternProperties ?? {})[0] ?? schema.additionalProperties;
    return dictionary(name, schema, isTable(item) ? item : {}, root, value, set);
  }
  if (schema.type !== "array") return labelled(name, scalar(name, schema, value, set), schema.description);
  const item = resolved(schema.items ?? {}, root);
  const plain = item.type && item.type !== "object" && item.format !== "password" && ![value].flat().some(isKept);
  return plain ? labelled(name, lines(schema, item, value, set), schema.description) : list(name, schema, item, root, value, set);
}

/** One for each key of a table, but those in `without`. Keys that the schema lacks stay as they are. */
export function fields(given, root, value, set, without = []) {
  const schema = resolved(given, root), table = isTable(value) ? { ...value } : {};
  const change = (key) => (next) => {
    next === undefined ? delete table[key] : (table[key] = next);
    set(Object.keys(table).length ? { ...table } : undefined);
  };
  return h("div.fields", {}, Object.entries(schema.properties ?? {}).filter(([key]) => !without.includes(key)).map(([key, each]) => {
    const element = field(key, each, root, table[key], change(key));
    element.classList.toggle("required", Boolean(schema.required?.includes(key)));
    return element;
  }));
}
