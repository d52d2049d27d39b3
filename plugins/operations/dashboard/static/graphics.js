// Charts, diagrams and waterfalls.

import { h, language, svg, t, words } from "./dom.js";

const figure = (number) => number.toLocaleString(language, { notation: "compact", maximumSignificantDigits: 3 });

/** The next of 1, 2, 4, 6, 8 or 10 times a power of ten. */
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return [1, 2, 4, 6, 8, 10].find((factor) => factor * power >= number) * power;
}

export function chart({ title, times, series, kind, unit, top }) {
  const stacked = (place, below = series.length) => series.slice(0, below).reduce((sum, each) => sum + (each.values[place] ?? 0), 0);
  const highest = Math.max(0, ...(kind === "bars" ? times.map((_, place) => stacked(place)) : series.flatMap((each) => each.values)));
  const ceiling = top ?? roundUp(highest || 1), width = 100 / times.length, length = times.at(-1) - times[0];
  const y = (value) => 100 - (value / ceiling) * 100;
  const x = (place) => (length ? width / 2 + ((times[place] - times[0]) / length) * (100 - width) : 50);
  const style = length > 2 * 86400 ? { month: "short", day: "numeric" } : { hour: "2-digit", minute: "2-digit" };
  const when = (time) => new Date(time * 1000).toLocaleString(language, style);
  const bars = (each, rank) => each.values.map((value, place) => value > 0 && svg("rect", {
    x: (place + 0.12) * width, width: 0.76 * width, y: y(stacked(place, rank + 1)), height: (value / ceiling) * 100,
  }));
  const lines = (each) => {
    const points = each.values.flatMap((value, place) => (value == null ? [] : [`${x(place)} ${y(value)}`]));
    return points.length > 0 && [svg("path", { d: `M${points.join("L")}` }), svg("path", { class: "dots", d: points.map((point) => `M${point}h0`).join("") })];
  };
  const told = (place) => [when(times[place]), ...series.map((each) => `${words(each.name)}: ${figure(each.values[place] ?? 0)} ${unit}`)].join("\n");
  const marks = times.length > 2 ? [times[0], times[0] + length / 2, times.at(-1)] : times;
  return [
    h("div.legend", {}, h("h2", {}, words(title)), series.map((each) => h(`span.${each.tone}`, {}, words(each.name)))),
    h("div.chart", {},
      h("div.scale", {}, [ceiling, ceiling / 2, 0].map((value) => h("span", {}, highest || top ? `${figure(value)} ${unit}` : ""))),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${words(title)}: ${t("at most", "最高")} ${figure(highest)} ${unit}` },
        svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
        series.map((each, rank) => svg("g", { class: `series ${each.tone}` }, kind === "bars" ? bars(each, rank) : lines(each))),
        times.map((_, place) => svg("rect", { class: "hover", x: x(place) - width / 2, width, height: 100 }, svg("title", {}, told(place))))),
      h("div.marks", {}, marks.map((time) => h("span", {}, when(time))))),
  ];
}

const BOX = { width: 148, height: 44 };

/** Each vertex one column after the last that leads to it. */
function inColumns(vertices, edges) {
  const columns = new Map(vertices.map(({ id }) => [id, 0])), filled = [];
  for (let rounds = vertices.length, moved = true; rounds-- && moved; ) {
    moved = false;
    for (const { source, target } of edges) {
      if (columns.get(target) <= columns.get(source)) columns.set(target, columns.get(source) + 1), (moved = true);
    }
  }
  return new Map([...columns].map(([id, column]) => {
    const row = (filled[column] = (filled[column] ?? -1) + 1);
    return [id, { x: column * (BOX.width + 56), y: row * (BOX.height + 20) }];
  }));
}

/** Edges pull and vertices push, from a start that is always the same. Then no two boxes may overlap. */
function spreadOut(vertices, edges) {
  const places = new Map(vertices.map(({ id }, n) => [id, { x: Math.cos(n * 2.4) * 60 * Math.sqrt(n), y: Math.sin(n * 2.4) * 40 * Math.sqrt(n) }]));
  const all = [...places.values()];
  const move = (one, other, x, y) => ((one.x += x), (one.y += y), (other.x -= x), (other.y -= y));
  for (let round = 0; round < 400; round++) {
    const heat = Math.max(0, 1 - round / 300);
    for (const { source, target } of edges) {
      const one = places.get(source), other = places.get(target);
      move(one, other, (other.x - one.x) * 0.02 * heat, (other.y - one.y) * 0.03 * heat);
    }
    all.forEach((one, n) => {
      one.x *= 1 - 0.015 * heat, one.y *= 1 - 0.03 * heat;
      for (const other of all.slice(0, n)) {
        const x = one.x - other.x, y = one.y - other.y, push = (heat * 2000) / Math.max(x * x + y * y, 900);
        const across = BOX.width + 50 - Math.abs(x), down = BOX.height + 36 - Math.abs(y);
        move(one, other, x * push, y * push);
        if (across > 0 && down > 0) move(one, other, across < down ? (Math.sign(x) * across) / 2 : 0, across < down ? 0 : (Math.sign(y || 1) * down) / 2);
      }
    });
  }
  return places;
}

const clipped = (text) => {
  let room = 19;
  const kept = [...text].filter((sign) => (room -= sign > "\u2e80" ? 1.9 : 1) >= 0).join("");
  return kept === text ? text : `${kept}…`;
};

export function diagram({ vertices, edges, layout }, page) {
  const ids = new Set(vertices.map(({ id }) => id));
  edges = edges.filter(({ source, target }) => ids.has(source) && ids.has(target));
  const places = (layout === "flow" ? inColumns : spreadOut)(vertices, edges), all = [...places.values()];
  const [left, top] = ["x", "y"].map((axis) => Math.min(0, ...all.map((place) => place[axis])) - BOX[axis === "x" ? "width" : "height"] / 2 - 4);
  const width = Math.max(0, ...all.map(({ x }) => x)) + BOX.width / 2 + 4 - left, height = Math.max(0, ...all.map(({ y }) => y)) + BOX.height / 2 + 4 - top;
  const edge = ({ source, target, label }) => {
    const from = places.get(source), to = places.get(target), half = BOX.width / 2, middle = (from.x + to.x) / 2;
    const d = layout === "flow"
      ? `M${from.x + half} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x - half} ${to.y}m-7 -4l7 4l-7 4`
      : `M${from.x} ${from.y}L${to.x} ${to.y}`;
    return [svg("path", { d }), label && svg("text", { class: "about", x: middle, y: (from.y + to.y) / 2 + 4 }, label)];
  };
  const vertex = ({ id, label, note, tone, query }) => {
    const { x, y } = places.get(id);
    return svg(query ? "a" : "g", { class: `vertex ${tone}`, href: query && page.link(query), transform: `translate(${x} ${y})` },
      svg("title", {}, label),
      svg("rect", { x: -BOX.width / 2, y: -BOX.height / 2, ...BOX, rx: 9 }),
      svg("text", { y: words(note) ? -2 : 5 }, clipped(label)),
      svg("text", { class: "about", y: 14 }, clipped(words(note))));
  };
  return h("div.diagram", { tabindex: 0 }, svg("svg", { viewBox: `${left} ${top} ${width} ${height}`, width, style: { minWidth: `${width * 0.7}px` } }, edges.map(edge), vertices.map(vertex)));
}

export function waterfall({ spans }) {
  const end = Math.max(0.001, ...spans.map(({ start, seconds }) => start + seconds));
  const took = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${figure(seconds)} s`);
  return h("div.waterfall", {}, spans.map(({ label, start, seconds, depth, note, tone, detail }) =>
    h("details", {},
      h("summary", {},
        h("span.name", { style: { paddingLeft: `${depth}rem` } }, h("b", {}, label), h("small", {}, note)),
        h("span.track", {}, h(`span.bar.${tone}`, { style: { left: `${(start / end) * 100}%`, width: `${(seconds / end) * 100}%` } })),
        h("small.took", {}, took(seconds))),
      h("pre", {}, detail))));
}
