// The playground: several people in one group, and beside the talk, what the agent makes of it.

import { api, pause, session } from "./api.js";
import { address, h, note, put, select, t, toast, words } from "./dom.js";

const STATES = {
  bundling: (who) => t(`waits for more from ${who}`, `等${who}说完`),
  deciding: (who) => t(`decides whether to answer ${who}`, `判断是否回复${who}`),
  running: () => t("thinks", "思考"),
  suspended: () => t("waits", "等待"),
  finalising: (who) => t(`ends its turn with ${who}`, `结束与${who}的这一轮`),
};
const PHASES = { model: t("asks the model", "请求模型"), tool: t("calls", "调用"), tool_result: t("gets", "得到") };
const KEPT = 500;

const stored = (name, otherwise) => JSON.parse(sessionStorage[name] ?? JSON.stringify(otherwise));
const hue = (name) => [...name].reduce((sum, sign) => (sum * 47 + sign.codePointAt(0)) % 360, 7);

export async function showPlayground(main, { signal }) {
  const people = stored("people", [t("Alice", "小明"), t("Bob", "小红"), "owner"]);
  let room = stored("room", "group"), person = people[0], log = [];
  const bubbles = new Map();

  const talk = h("div.talk", { role: "log", "aria-label": t("The chat", "聊天"), tabindex: 0 });
  const steps = h("ol.steps", { tabindex: 0, "aria-label": t("Behind the scenes", "幕后") }), fault = h("div"), cast = h("div.cast");
  const text = h("input", { "aria-label": t("Message", "消息"), autocomplete: "off", disabled: session.read_only });
  const mention = h("input", { type: "checkbox", checked: true });
  const place = select([["", t("In the group", "群聊")], ["private", t("In private", "私聊")]], "", { "aria-label": t("Where", "场合"), onchange: redraw });
  const chat = () => (place.value ? `private:${person}` : room);

  const say = (said, mentioned) =>
    api("api/playground", { body: { room, person, text: said, mention: mentioned && !place.value, private: Boolean(place.value) } });

  function submit(event) {
    event.preventDefault();
    const said = text.value.trim();
    text.value = "";
    if (said) say(said, mention.checked).catch((error) => (toast(error.message, "bad"), (text.value ||= said)));
  }

  function showCast() {
    const choose = (name) => ((person = name), showCast(), redraw(), text.focus());
    const add = ({ key, target }) => {
      const name = target.value.trim();
      if (key !== "Enter" || !name) return;
      if (!people.includes(name)) sessionStorage.people = JSON.stringify((people.push(name), people));
      choose(name);
    };
    put(cast, people.map((name) => h("button.chip", { "aria-pressed": String(name === person), onclick: () => choose(name) }, avatar(name), name)),
      h("input", { placeholder: t("+ Add a person", "+ 添加成员"), "aria-label": t("Add a person", "添加成员"), maxlength: 32, onkeydown: add }));
    text.placeholder = t(`Say something as ${person}`, `以 ${person} 的身份发言`);
  }

  const avatar = (name) => h("span.avatar", { style: { background: `hsl(${hue(name)} 45% 42%)` }, "aria-hidden": "true" }, [...name][0].toUpperCase());

  function bubble(id, element) {
    bubbles.has(id) ? bubbles.get(id).replaceWith(element) : talk.append(element);
    bubbles.set(id, element);
  }

  const step = (who, what, detail = "") => steps.append(h("li", {}, h("b", {}, who), " ", what, detail && h("code", {}, detail)));
  const underneath = (id, ...children) => bubbles.has(id) && put(bubbles.get(id).querySelector("small"), children);

  const SHOW = {
    said: ({ id, person, text, detail }) => bubble(id, h("div.said", {}, avatar(person),
      h("div", {}, h("b", {}, person), h("p", {}, detail && h("span.mention", {}, `@${session.agent} `), text), h("small")))),
    reply: ({ id, text, draft, buttons = [] }) => bubble(id, h(`div.said.reply.${draft ? "draft" : ""}`, {}, h("img.avatar", { src: "static/icon.svg", alt: "" }),
      h("div", {}, h("b", {}, session.agent), h("p", {}, text), buttons.length > 0 && h("div.toolbar", {},
        buttons.map(([label, command]) => h("button", { onclick: () => say(command, false) }, label)))))),
    deleted: ({ id }) => bubbles.get(id)?.remove(),
    state: ({ agent, person, text, about }) => STATES[text] && (step(agent, STATES[text](person)), underneath(about, `${agent} ${STATES[text](person)}…`)),
    phase: ({ agent, text, detail }) => step(agent, PHASES[text] ?? text, detail),
    fate: ({ about, fate, reason, turn_id }) =>
      underneath(about, h(`span.dot.${fate.status}`), reason ? words(reason) : `${fate.status}: ${fate.reason ?? ""}`, " ",
        turn_id && h("a", { href: address("traces", { turn: turn_id }) }, t("Trace", "追踪"))),
  };

  function show(happenings) {
    const following = talk.scrollHeight - talk.scrollTop - talk.clientHeight < 80;
    for (const each of happenings) if (each.chat === chat()) SHOW[each.kind](each);
    if (following) talk.scrollTop = talk.scrollHeight;
    steps.scrollTop = steps.scrollHeight;
  }

  function redraw() {
    bubbles.clear();
    put(steps);
    put(talk, h("p.empty", {}, t("Play several people. Mention the agent, call it by name, or chat past it, and see what it decides.",
      "你可以扮演多个人：@ 它、叫它的名字，或者自顾自聊天，看看它怎么判断。")));
    mention.disabled = Boolean(place.value);
    show(log);
  }

  const afresh = () => ((sessionStorage.room = JSON.stringify((room = `group-${Date.now().toString(36)}`))), (place.value = ""), redraw());
  put(main, fault, h("div.stage", {},
    h("section.card.room", {},
      h("div.toolbar", {}, place, h("button", { onclick: afresh }, t("New group", "新建群聊"))), talk, cast,
      h("form.compose", { onsubmit: submit }, text, h("label.check", {}, mention, t("Mention", "@ 它")),
        h("button.primary", { disabled: session.read_only }, t("Send", "发送")))),
    h("section.card.scenes", {}, h("h2", {}, t("Behind the scenes", "幕后")), steps)));
  showCast();
  redraw();

  for (let since = 0; !signal.aborted; ) {
    try {
      const { next, happenings, reasons } = await api("api/playground", { query: { since }, signal });
      const fresh = happenings.map((each) => ({ ...each, reason: reasons[each.id] }));
      since = next;
      log = [...log.filter((old) => !fresh.some(({ id }) => id === old.id)), ...fresh].slice(-KEPT);
      show(fresh);
      put(fault);
    } catch (error) {
      put(fault, note(error.message, "bad"));
      await pause(2, signal);
    }
  }
}
