// Unsaved changes to the config: making them, testing them, and saving them once their difference has been seen.

import { api } from "./api.js";
import { dialog, h, note, put, t, toast, working } from "./dom.js";
import { isTable } from "./forms.js";
import { code } from "./widgets.js";

export class Draft {
  static async load() {
    return new Draft(await api("api/settings"));
  }

  constructor(settings) {
    Object.assign(this, settings);
    this.edited = structuredClone(this.tables);
  }

  get(...path) {
    return path.reduce((table, key) => (isTable(table) && Object.hasOwn(table, key) ? table[key] : undefined), this.edited);
  }

  set(path, value) {
    let table = this.edited;
    for (const key of path.slice(0, -1)) table = table[key] = isTable(table[key]) && Object.hasOwn(table, key) ? table[key] : {};
    value === undefined ? delete table[path.at(-1)] : (table[path.at(-1)] = value);
  }

  get changes() {
    const between = (old, now, path) => {
      if (isTable(now) && (isTable(old) || old === undefined)) {
        return [...new Set([...Object.keys(old ?? {}), ...Object.keys(now)])].flatMap((key) => between(old?.[key], now[key], [...path, key]));
      }
      return JSON.stringify(old) === JSON.stringify(now) ? [] : [{ path, value: now ?? null }];
    };
    return between(this.tables, this.edited, []);
  }

  /** `own` and `inherited` instances can be switched. One that is `shared` or `needed` is on for another reason. */
  standing(agent, name) {
    const { inherited, without, running } = this.agents[agent];
    const lists = (tables) => tables.agents?.[agent]?.plugins?.includes(name) || inherited.includes(name);
    if (this.get("hubbub", "plugins")?.includes(name)) return "shared";
    if (lists(this.edited)) return (this.get("agents", agent, "without") ?? without).includes(name) ? "off" : "on";
    return name in running && !lists(this.tables) && !this.tables.hubbub?.plugins?.includes(name) ? "needed" : "off";
  }

  switch(agent, name, on) {
    const { inherited, without } = this.agents[agent];
    const edit = (key, usual, wanted) => {
      const list = this.get("agents", agent, key) ?? usual, next = wanted ? [...new Set([...list, name])] : list.filter((each) => each !== name);
      const asItWas = this.tables.agents[agent]?.[key] === undefined && String(next) === String(usual);
      this.set(["agents", agent, key], asItWas ? undefined : next);
    };
    const stays = inherited.includes(name) || this.get("agents", agent, "settings", name) !== undefined;
    if (!inherited.includes(name)) edit("plugins", [], on || stays);
    edit("without", without, !on && stays);
  }

  /** A button that tests an instance as the draft has it, and the place for the outcome. */
  tester(instance, before = () => {}) {
    const outcome = h("div.stack", { "aria-live": "polite" });
    const test = async () => {
      before();
      put(outcome, note(t("Testing…", "正在检查…")));
      const { checks } = await api(`api/settings/test/${encodeURIComponent(instance())}`, { body: { version: this.version, changes: this.changes } });
      put(outcome, checks.length
        ? checks.map(({ ok, text }) => note(`${ok ? "✓" : "✗"} ${text}`, ok ? "good" : "bad"))
        : note(t("The settings are valid. There is no connection to test.", "设置有效，没有需要检查的连接。"), "good"));
    };
    const onclick = () => working(button, test, (error) => put(outcome, note(error.message, "bad")));
    const button = h("button", { type: "button", onclick }, t("Test the connection", "测试连接"));
    return [button, outcome];
  }

  /** With `undo`, it goes back to before that save. */
  async review(then, undo = "") {
    const body = { version: this.version, changes: undo ? [] : this.changes, undo }, fault = h("div");
    const { change, diff } = await api("api/settings/preview", { body });
    const { restarted = [], needs_restart = [] } = change;
    const apply = async () => {
      try {
        await api("api/settings/save", { body });
      } catch (error) {
        if (error.status || !restarted.includes("dashboard")) throw error;
        await new Promise((resolve) => setTimeout(resolve, 1500)); // it restarted before it could answer
      }
      box.close();
      toast(t("Saved and applied.", "已保存并生效。"));
      then();
    };
    const save = h("button.primary", { onclick: () => working(save, apply, (error) => put(fault, note(error.message, "bad"))) }, t("Save and apply", "保存并生效"));
    const box = dialog(t(`Changes to ${this.file}`, `对 ${this.file} 的修改`), h("div.stack", {},
      diff ? code(diff, true) : note(t("Nothing that can be shown changes.", "没有可显示的改动。")),
      restarted.length > 0 && h("small", {}, t("Restarts: ", "将重启："), restarted.join(", ")),
      needs_restart.length > 0 && note(t(`${needs_restart.join(", ")} applies once you restart Hubbub.`, `${needs_restart.join("、")} 要重启 Hubbub 后才生效。`), "busy"),
      fault), save);
    save.focus();
  }
}
