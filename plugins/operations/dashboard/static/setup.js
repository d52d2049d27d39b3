// The first run: a model, a platform, and what the agent should be.

import { session } from "./api.js";
import { address, coded, h, labelled, note, put, select, t, working } from "./dom.js";
import { Draft } from "./draft.js";

const server = (label, base_url, model = "", keyless = false) => ({ label, use: "openai", inputs: [
  { key: "base_url", label: t("Address", "接口地址"), value: base_url },
  { key: "api_key", label: keyless ? t("API key, if it needs one", "API 密钥（如需要）") : t("API key", "API 密钥"), secret: true },
  { key: "model", label: t("Model name", "模型名称"), value: model },
] });
const token = (key, label, hint) => ({ key, label, hint, secret: true });
const minted = () => [...crypto.getRandomValues(new Uint8Array(20))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

const MODELS = {
  openai: server("OpenAI", "https://api.openai.com/v1", "gpt-4o-mini"),
  deepseek: server("DeepSeek", "https://api.deepseek.com/v1", "deepseek-chat"),
  qwen: server(t("Qwen (DashScope)", "通义千问（百炼）"), "https://dashscope.aliyuncs.com/compatible-mode/v1", "qwen-plus"),
  openrouter: server("OpenRouter", "https://openrouter.ai/api/v1"),
  ollama: server("Ollama", "http://127.0.0.1:11434/v1", "", true),
  other: server(t("Another OpenAI-compatible server", "其他兼容 OpenAI 的服务"), "", "", true),
  local: { label: t("A small trial model on this machine", "本机的小型试用模型"), use: "local", inputs: [],
    hint: t("It needs no key, downloads 700 MB, and is often wrong.", "不需要密钥，要下载 700 MB，而且经常答错。") },
};
const PLATFORMS = {
  onebot: { label: "QQ (NapCat, Lagrange)", owner: t("Your QQ number", "你的 QQ 号"), inputs: [
    { key: "listen", label: t("Where to listen", "监听地址"), value: "127.0.0.1:6199", hint: t("Point the client's reverse WebSocket at it.", "把客户端的反向 WebSocket 指向这里。") },
    { key: "access_token", label: t("Access token", "访问令牌"), value: minted(), hint: t("Copy it into the client now. It is not shown again.", "请现在复制到客户端，之后不再显示。") }] },
  telegram: { label: "Telegram", owner: t("Your numeric user id", "你的数字用户 ID"), inputs: [token("token", t("Bot token", "机器人令牌"), t("From @BotFather.", "由 @BotFather 提供。"))] },
  discord: { label: "Discord", owner: t("Your user id", "你的用户 ID"), inputs: [
    token("token", t("Bot token", "机器人令牌"), t("From the developer portal's Bot page. Turn on Message Content there.", "在开发者门户的 Bot 页面获取，并开启 Message Content。"))] },
  slack: { label: "Slack", owner: t("Your member id", "你的成员 ID"), inputs: [token("bot_token", "Bot token", "xoxb-…"), token("app_token", "App token", "xapp-…")] },
  matrix: { label: "Matrix", owner: t("Your user id", "你的用户 ID"), inputs: [
    { key: "homeserver", label: "Homeserver", hint: "https://matrix.example.org" }, token("access_token", t("Access token", "访问令牌"))] },
  irc: { label: "IRC", owner: t("Your account", "你的账号"), inputs: [
    { key: "server", label: t("Server, with TLS", "服务器（TLS）"), hint: "irc.example.org:6697" }, { key: "nick", label: t("Nick", "昵称") },
    { key: "channels", label: t("Channel", "频道"), hint: "#hubbub", list: true }] },
};

/** A choice among `options`, the chosen one's inputs, and a test of them. */
function step(title, label, options, first, draft, instance, apply) {
  const box = h("div.stack"), kinds = select(Object.entries(options).map(([key, { label }]) => [key, label]), first, { onchange: draw });
  let controls = [];

  function draw() {
    const { inputs, hint, owner, untested } = options[kinds.value];
    const all = owner ? [...inputs, { key: "owner", label: owner, hint: t("Optional. An owner may approve tools.", "可选。主人可以批准工具调用。") }] : inputs;
    controls = all.map((input) => [input, h("input", { type: input.secret ? "password" : "text", value: input.value ?? "", autocomplete: input.secret ? "new-password" : "off", spellcheck: "false" })]);
    const [test, outcome] = draft.tester(() => instance(kinds.value), apply);
    put(box, hint && h("small", {}, coded(hint)), h("div.fields", {}, controls.map(([input, control]) => labelled(input.label, control, input.hint))),
      !untested && [h("div.toolbar", {}, test), outcome]);
  }

  draw();
  const values = () => Object.fromEntries(controls.filter(([, { value }]) => value.trim()).map(([input, { value }]) => [input.key, input.list ? [value.trim()] : value.trim()]));
  return { element: h("section.card.stack", {}, h("h2", {}, title), labelled(label, kinds), box), kind: () => kinds.value, values };
}

export async function showSetup(main) {
  const draft = await Draft.load(), { agent } = session, own = ["agents", agent];
  const [name, present] = Object.entries(draft.agents[agent].running).find(([, each]) => each.is_model) ?? ["model"];
  const chosen = present && (present.use !== "local" || draft.get("plugins", name));
  const keep = { label: t(`Keep the present one (${present?.use})`, `保留当前的模型（${present?.use}）`), inputs: [] };
  const none = { label: t("None yet: try it in the playground", "暂不连接，先在演练场试试"), inputs: [], untested: true };
  const before = draft.get(...own, "instructions");
  const instructions = h("textarea", { rows: 3, value: before ?? "", placeholder: t("You are a helpful member of this chat.", "你是这个群里乐于助人的一员。") });
  const names = h("input", { value: draft.get(...own, "names")?.join(", ") ?? "", placeholder: agent });

  function apply(parts = "model platform") {
    draft.edited = structuredClone(draft.tables);
    if (parts.includes("model") && model.kind() !== "keep") {
      const { use } = MODELS[model.kind()], same = use === present?.use && model.values().base_url === draft.get("plugins", name, "base_url");
      draft.set(["plugins", name], { ...(same && draft.get("plugins", name)), use, ...model.values() });
    }
    if (parts.includes("platform") && platform.kind() !== "none") {
      const { owner, ...table } = platform.values(), kind = platform.kind();
      draft.set(["plugins", kind], { ...draft.get("plugins", kind), ...table });
      draft.switch(agent, kind, true);
      if (owner) draft.set([...own, "owners"], [...new Set([...(draft.get(...own, "owners") ?? []), `${kind}:${owner}`])]);
    }
    const called = names.value.split(/[,，]/).map((each) => each.trim()).filter(Boolean);
    draft.set([...own, "instructions"], instructions.value || undefined);
    draft.set([...own, "names"], called.length ? called : undefined);
  }

  const model = step(t("1. A model", "1. 选择模型"), t("Provider", "提供方"), { ...(chosen && { keep }), ...MODELS }, chosen ? "keep" : "openai", draft, () => name, () => apply("model"));
  const platform = step(t("2. A platform", "2. 选择平台"), t("Platform", "平台"), { none, ...PLATFORMS }, "none", draft, (kind) => kind, () => apply("platform"));
  const fault = h("div"), chat = () => ((localStorage.setUp = "yes"), (location.hash = address("playground")));
  const finish = ({ target }) => working(target, async () => (put(fault), apply(), draft.changes.length ? draft.review(chat) : chat()), (error) => put(fault, note(error.message, "bad")));
  put(main, h("fieldset.stack", { disabled: session.read_only },
    h("p.lead", {}, t("Three short steps, and you are chatting. All of it can be changed later.", "只需三步就能开始聊天，所有设置以后都能改。")),
    model.element, platform.element,
    h("section.card.stack", {}, h("h2", {}, t("3. Your agent", "3. 设定智能体")),
      labelled(t("What people call it", "大家怎么称呼它"), names, t("With commas between several names.", "多个名字用逗号分隔。")), labelled(t("Instructions", "指令"), instructions)),
    fault, h("div.toolbar.end", {}, h("button.primary", { onclick: finish }, t("Start chatting", "开始聊天")))));
}
