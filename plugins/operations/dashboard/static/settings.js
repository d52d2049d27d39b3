// The settings: an agent, its plugins and their forms, the file's own keys, and earlier versions.

import { api, session } from "./api.js";
import { address, confirmed, h, labelled, moment, note, put, select, t, toast, words, working } from "./dom.js";
import { Draft } from "./draft.js";
import { field, fields } from "./forms.js";

const TABS = { agent: t("Agent", "智能体"), plugins: t("Plugins", "插件"), general: t("General", "通用"), history: t("History", "历史") };
const GROUPS = {
  platforms: t("Platforms", "平台"), models: t("Models", "模型"), tools: t("Tools", "工具"), memory: t("Memory", "记忆"),
  social: t("Social", "社交"), thinking: t("Thinking", "思考"), conversation: t("Conversation", "对话"), work: t("Work", "任务"),
  system: t("System", "系统"), others: t("Others", "其他"),
};
const CONNECTED = /^(platforms|others) | (openai|local|embeddings|reranker|mcp|web|sqlite|postgres|neo4j|metrics)$/;

let draft; // it outlasts a visit, so that changes on several tabs are saved together

addEventListener("beforeunload", (event) => draft?.changes.length && event.preventDefault());

const reroute = () => dispatchEvent(new Event("reroute"));
const afresh = () => ((draft = undefined), reroute());
const schemaOf = (plugin) => api("api/settings/schema", { query: plugin ? { plugin } : {} });
const useOf = (name) => draft.get("plugins", name, "use") ?? draft.agents[session.agent].running[name]?.use ?? name;
const about = (name) => draft.installed[useOf(name)] ?? { group: "others", about: useOf(name) };
const card = (title, ...children) => h("section.card", {}, title && h("h2", {}, title), h("fieldset.stack", { disabled: session.read_only }, children));

function adder(label, extra, add) {
  const name = h("input", { required: true, pattern: "[\\p{L}\\p{N}_\\-]{1,64}" });
  return h("form.row", { onsubmit: (event) => (event.preventDefault(), add(name.value)) },
    labelled(label, name), extra, h("div.toolbar", {}, h("button", {}, t("Add", "添加"))));
}

async function agentTab(set) {
  const root = await schemaOf(), path = ["agents", session.agent], schema = root.$defs.AgentTable;
  const { instructions, ...rest } = schema.properties;
  const add = (name) => {
    if (draft.get("agents", name)) return toast(t("That name is taken.", "这个名称已被使用。"), "bad");
    set(["agents", name], { extends: "standard" });
    toast(t("Save to add it. It then appears at the top of the page.", "保存后生效，随后可在页面顶部切换。"));
  };
  const remove = async () => (await confirmed(t(`Remove ${session.agent}? Its data stays.`, `移除 ${session.agent}？它的数据会保留。`))) && set(path, undefined);
  return [
    card(session.agent, fields({ properties: { instructions, ...rest } }, root, draft.get(...path), (table) => set(path, table ?? {}), ["plugins", "without", "settings"])),
    card(t("Agents", "智能体"), adder(t("A further agent's name", "新智能体的名称"), null, add),
      session.agents.length > 1 && h("div", {}, h("button.bad", { onclick: remove }, t(`Remove ${session.agent}`, `移除 ${session.agent}`)))),
  ];
}

function toggle(name, set) {
  const standing = draft.standing(session.agent, name), locked = standing === "shared" || standing === "needed";
  const why = standing === "shared" ? t("On for all agents: see General", "对所有智能体开启：见“通用”") : t("Something else needs it", "其他插件需要它");
  const flip = async ({ target }) => {
    draft.switch(session.agent, name, target.checked);
    set();
    const wants = target.checked && !draft.get("plugins", name) && about(name).group === "platforms";
    if (wants) location.hash = address("settings", { plugin: name });
  };
  return h("input.switch", { type: "checkbox", role: "switch", "aria-label": name, title: locked && why, checked: standing !== "off", disabled: locked || session.read_only, onchange: flip });
}

function pluginsTab(set) {
  const { running, inherited } = draft.agents[session.agent];
  const instances = [...Object.keys(running), ...inherited, ...Object.keys(draft.get("plugins") ?? {})];
  const taken = new Set(instances.map(useOf)), swaps = ["sqlite", "postgres", "openai", "local"]; // these are chosen with `use`
  const names = [...new Set([...instances, ...Object.keys(draft.installed).filter((name) => !taken.has(name) && !swaps.includes(name))])];
  const row = (name) => h("div.plugin", {}, toggle(name, set),
    h("a", { href: address("settings", { plugin: name }) }, h("b", {}, name), h("small", {}, words(about(name).about))));
  const groups = Object.entries(GROUPS).map(([group, title]) => {
    const rows = names.filter((name) => about(name).group === group).map(row);
    return rows.length > 0 && h("section.card", {}, h("h2", {}, title), h("div.plugins", {}, rows));
  });
  const use = select(Object.keys(draft.installed).map((name) => [name, name]), "openai");
  const add = (name) => {
    if (instances.includes(name)) return toast(t("That name is taken.", "这个名称已被使用。"), "bad");
    set(["plugins", name], { use: use.value });
    draft.switch(session.agent, name, true);
    location.hash = address("settings", { plugin: name });
  };
  return [groups, card(t("A further instance, such as a second model", "再添加一个实例，例如第二个模型"), adder(t("Its name", "名称"), labelled(t("Its plugin", "插件"), use), add))];
}

async function pluginTab(set, { plugin: name, own }) {
  const schema = await schemaOf(useOf(name)), shared = ["plugins", name];
  const path = own ? ["agents", session.agent, "settings", name] : shared, running = draft.agents[session.agent].running[name];
  const uses = [...new Set([useOf(name), ...Object.keys(draft.installed).filter((other) => draft.installed[other].group === about(name).group)])];
  const swap = ({ target }) => (set(shared, { ...(draft.get(...shared, "id") && { id: draft.get(...shared, "id") }), use: target.value }), reroute());
  // A model that came from the environment has no table yet, and its first key must not lose the plugin.
  const naming = !own && useOf(name) !== name && !draft.agents[session.agent].inherited.includes(name) ? { use: useOf(name) } : undefined;
  const scopes = [["", t("All agents", "所有智能体")], ["1", t(`Only ${session.agent}`, `仅 ${session.agent}`)]];
  const form = fields(schema, schema, draft.get(...path), (table) => set(path, table && { ...naming, ...table }));
  const [test, outcome] = draft.tester(() => name);
  return [
    h("div.toolbar", {}, h("a", { href: address("settings", { tab: "plugins" }) }, t("← All plugins", "← 所有插件"))),
    card("", h("div.plugin", {}, toggle(name, set), h("div", {}, h("b", {}, name), h("small", {}, words(about(name).about)))),
      h("div.fields", {},
        useOf(name) !== name && labelled("use", select(uses.map((use) => [use, use]), useOf(name), { onchange: swap })),
        running?.per_agent && labelled(t("These settings are for", "以下设置适用于"),
          select(scopes, own ?? "", { onchange: ({ target }) => (location.hash = address("settings", { plugin: name, own: target.value })) }))),
      form.children.length ? form : h("p.empty", {}, t("It has no settings.", "它没有可设置的项。")),
      CONNECTED.test(`${about(name).group} ${useOf(name)}`) && [h("div.toolbar", {}, test), outcome]),
  ];
}

async function generalTab(set) {
  const root = await schemaOf(), part = (key) => field(key, root.properties[key], root, draft.get(key), (value) => set([key], value), key === "hubbub");
  return card("", ["hubbub", "roles", "bus"].map(part));
}

function historyTab() {
  const row = ({ id, time, operator }) => h("tr", {}, h("td", {}, moment(time)), h("td", {}, operator),
    h("td", {}, h("button", { disabled: session.read_only, onclick: ({ target }) => working(target, () => draft.review(afresh, id)) }, t("Go back to before this", "回到此次保存之前"))));
  return h("section.card", {}, draft.history.length
    ? h("table", {}, h("thead", {}, h("tr", {}, [t("Saved", "保存时间"), t("By", "操作者"), ""].map((name) => h("th", {}, name)))), h("tbody", {}, draft.history.map(row)))
    : h("p.empty", {}, t("Nothing has been saved here yet.", "还没有在这里保存过。")));
}

export async function showSettings(main, { query }) {
  if (!draft?.changes.length || !draft.agents[session.agent]) draft = await Draft.load();
  const tab = query.plugin ? "plugins" : query.tab in TABS ? query.tab : "agent", bar = h("div.savebar"), fault = h("div");

  function set(path, value) {
    if (path) draft.set(path, value);
    const count = draft.changes.length;
    const review = ({ target }) => working(target, () => (put(fault), draft.review(afresh)), (error) => put(fault, note(error.message, "bad")));
    put(bar, count > 0 && [fault, h("div.toolbar.end", {},
      h("span", {}, t(`${count} unsaved ${count > 1 ? "changes" : "change"}`, `${count} 处修改未保存`)),
      h("button", { onclick: afresh }, t("Discard", "放弃")), h("button.primary", { onclick: review }, t("Review and save", "查看并保存")))]);
  }

  const show = query.plugin ? pluginTab : { agent: agentTab, plugins: pluginsTab, general: generalTab, history: historyTab }[tab];
  const refused = draft.last_change?.error, waiting = draft.last_change?.needs_restart?.join(", ");
  put(main,
    (draft.error || refused) && note(t("The file is not in effect: ", "文件没有生效：") + (draft.error || refused), "bad"),
    waiting && note(t(`Restart Hubbub to apply ${waiting}.`, `${waiting} 需要重启 Hubbub 才会生效。`), "busy"),
    h("div.tabs", {}, Object.entries(TABS).map(([key, title]) => h("a", { href: address("settings", { tab: key }), "aria-current": key === tab && "page" }, title))),
    await Promise.resolve(show(set, query)).catch((error) => note(error.message, "bad")), bar);
  set();
}
