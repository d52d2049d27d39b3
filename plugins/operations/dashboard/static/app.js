// The frame: signing in, the menu, and which page is shown.

import { api, session } from "./api.js";
import { address, h, labelled, language, note, put, select, t, words, working } from "./dom.js";
import { showPage } from "./page.js";
import { showPlayground } from "./playground.js";
import { showSettings } from "./settings.js";
import { showSetup } from "./setup.js";

const SECTIONS = {
  watch: t("Watch", "观察"),
  setup: t("Set up", "设置"),
  safety: t("Safety", "安全"),
  knows: t("What it knows", "记忆与知识"),
  abilities: t("Abilities", "能力"),
  work: t("Work", "任务"),
  plugins: t("Plugins", "插件"),
};
const OWN = {
  playground: { title: t("Playground", "演练场"), section: "watch", show: showPlayground },
  settings: { title: t("Settings", "配置"), section: "setup", show: showSettings },
  setup: { title: t("First run", "快速开始"), section: "setup", show: showSetup },
};
// While its plugin is off, a page of ours stays in the menu and says how to get it.
const OPTIONAL = {
  knowledge: { title: t("Knowledge", "知识库"), section: "knows", plugin: "knowledge" },
  people: { title: t("People", "人物"), section: "knows", plugin: "profiles" },
  emotion: { title: t("Emotion", "情绪"), section: "knows", plugin: "emotion" },
  mcp: { title: "MCP", section: "abilities", plugin: "mcp" },
  schedules: { title: t("Schedules", "定时任务"), section: "work", plugin: "scheduler" },
  pipelines: { title: t("Pipelines", "流水线"), section: "work", plugin: "pipelines" },
};
const ORDER = `overview playground chats traces approvals audit memory knowledge people emotion prompts skills mcp
  schedules tasks dispatched pipelines streams dead-letters settings doctor setup`.split(/\s+/);

const root = document.getElementById("app");
let visit = new AbortController(), frame;

function pages() {
  const served = session.pages.map(({ name, title, section }) => [name, { title: words(title), section, show: showPage }]);
  const all = Object.entries({ ...OPTIONAL, ...Object.fromEntries(served), ...OWN });
  const rank = (name) => (ORDER.includes(name) ? ORDER.indexOf(name) : ORDER.length);
  return new Map(all.sort(([one], [other]) => rank(one) - rank(other)));
}

function menu(known, current) {
  return Object.entries(SECTIONS).map(([section, heading]) => {
    const links = [...known]
      .filter(([, page]) => (page.section in SECTIONS ? page.section : "plugins") === section)
      .map(([name, page]) => h(`a.${page.show ? "" : "off"}`, { href: address(name), "aria-current": name === current && "page" }, page.title));
    return links.length > 0 && h("div", {}, h("h2", {}, heading), links);
  });
}

function preferences() {
  const keep = (name, then) => (event) => then((localStorage[name] = event.target.value));
  const themes = [["", t("Auto", "自动")], ["light", t("Light", "浅色")], ["dark", t("Dark", "深色")]];
  return h("div.preferences", {},
    select([["en", "English"], ["zh", "中文"]], language, { "aria-label": "Language", onchange: keep("language", () => location.reload()) }),
    select(themes, localStorage.theme ?? "", { "aria-label": t("Theme", "主题"), onchange: keep("theme", applyTheme) }));
}

const applyTheme = (theme) => (document.documentElement.style.colorScheme = theme || "");
const brand = () => h("a.brand", { href: "#/overview" }, h("img", { src: "static/icon.svg", alt: "" }), "Hubbub");

function buildFrame() {
  const links = h("div.links"), agents = h("div.agents"), title = h("h1", { tabindex: -1 }), main = h("main");
  const signOut = async () => (await api("api/sign-out", { body: {} }), location.reload());
  const toggle = h("button.menu", { onclick: () => open(!nav.classList.contains("open")), "aria-expanded": "false" }, t("Menu", "菜单"));
  const open = (state) => toggle.setAttribute("aria-expanded", nav.classList.toggle("open", state));
  const nav = h("nav", { "aria-label": t("Pages", "页面"), onclick: (event) => event.target.closest("a") && open(false) },
    h("div.top", {}, brand(), toggle), links,
    h("footer", {}, preferences(), h("div.operator", {},
      h("span", {}, session.operator, session.read_only && t(" (read-only)", "（只读）")),
      h("button.plain", { onclick: signOut }, t("Sign out", "退出")))));
  const skip = h("button.skip", { onclick: () => title.focus() }, t("Skip to the page", "跳到正文"));
  put(root, skip, nav, h("div.content", {}, h("header", {}, title, agents), main));
  return { links, agents, title, main };
}

function showAgents() {
  const choose = (event) => ((session.agent = localStorage.agent = event.target.value), route());
  const options = session.agents.map((name) => [name, name]);
  put(frame.agents, options.length > 1
    ? select(options, session.agent, { "aria-label": t("Agent", "智能体"), onchange: choose })
    : h("span.badge", { title: t("Agent", "智能体") }, session.agent));
}

function showOff(main, page) {
  put(main, h("section.card.empty", {},
    h("p", {}, t(`This page needs the plugin “${page.plugin}”, which is off.`, `此页面需要插件“${page.plugin}”，它目前没有开启。`)),
    h("a.button.primary", { href: address("settings", { plugin: page.plugin }) }, t("Switch it on", "去开启"))));
}

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  try {
    Object.assign(session, await api("api/session", { signal }));
  } catch (error) {
    if (!signal.aborted) put(frame?.main ?? root, note(error.message, "bad"));
    return;
  }
  const [name, search] = location.hash.slice(2).split(/\?(.*)/), known = pages(), page = known.get(name);
  if (!page) return location.replace(address(session.connected || session.read_only || localStorage.setUp ? "overview" : "setup"));
  const first = !frame;
  frame ??= buildFrame();
  put(frame.links, menu(known, name));
  showAgents();
  put(frame.title, page.title);
  document.title = `${page.title} · Hubbub`;
  frame.main.replaceWith((frame.main = h("main", { class: name in OWN && name })));
  if (!first) frame.title.focus();
  const query = Object.fromEntries(new URLSearchParams(search)), { main } = frame;
  try {
    await (page.show ? page.show(main, { name, query, signal }) : showOff(main, page));
  } catch (error) {
    if (!signal.aborted) put(main, note(error.message, "bad"));
  }
}

function showSignIn() {
  visit.abort();
  frame = null;
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const button = h("button.primary", {}, t("Sign in", "登录"));
  const fault = h("div", {}, location.hash === "#/expired" && note(t("That link has expired.", "这个链接已过期。"), "bad"));
  const submit = (event) => {
    event.preventDefault();
    working(button, async () => (await api("sign-in", { body: { token: token.value } }), route()), (error) => put(fault, note(error.message, "bad")));
  };
  const hint = t("It is `token` in [plugins.dashboard], or else in the file `dashboard.token` in the data folder.",
    "即 [plugins.dashboard] 中的 `token`；若未设置，见数据目录下的 `dashboard.token` 文件。");
  put(root, h("form.card.sign-in", { onsubmit: submit }, brand(), fault, labelled(t("Token", "令牌"), token, hint), button, preferences()));
  token.focus();
}

document.documentElement.lang = language;
applyTheme(localStorage.theme);
addEventListener("hashchange", route);
addEventListener("reroute", route);
addEventListener("signed-out", showSignIn);
route();
