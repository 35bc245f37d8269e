// What the charts have in common.

import { element } from "./element.js";
import { MINUTE, tick } from "./format.js";
import { address } from "./view.js";

export const [INK, QUIET, RULE, WASH, PAPER, NEUTRAL, ACCENT, LEFT, RIGHT] = [
  "ink",
  "quiet",
  "rule",
  "wash",
  "paper",
  "neutral",
  "accent",
  "left",
  "right",
].map((name) => `var(--${name})`);

/** Pixels, in proportion to the page's type, so that a chart on a wall is a chart on a desk. */
export function rem(multiple) {
  return multiple * parseFloat(getComputedStyle(document.documentElement).fontSize);
}

export function plot({ width, height }, options) {
  const style = { fontSize: "0.8rem", fontFamily: "inherit" };
  const margins = { marginTop: rem(1.2), marginBottom: rem(1.7), marginRight: rem(1.2) };
  return Plot.plot({ className: "plot", width, height, style, ...margins, ...options });
}

export function empty(message) {
  return element("p", { className: "empty" }, message);
}

/** A word of a caption, in the colour of the marks that it names. */
export function keyed(text, colour) {
  const word = element("b", {}, text);
  word.style.color = `color-mix(in oklab, ${colour}, ${INK} 12%)`;
  return word;
}

/** How many ticks to ask for along so many pixels, when each needs so many rem. */
export function ticksIn(pixels, each) {
  return Math.max(2, Math.min(5, pixels / rem(each)));
}

export function timeScale({ since, until }, width) {
  const [domain, ticks] = [[since, until], Math.max(2, width / rem(6.5))];
  return { type: "time", domain, ticks, tickFormat: tick, tickSize: rem(0.3), label: null };
}

/** The middle of the window that starts then. */
export function middle(start, period) {
  return new Date((+start + Math.min(+start + period.width_minutes * MINUTE, period.until)) / 2);
}

/** Time that was not observed: dots along the level `y`, since anything tall reads as a bar. */
export function outageMarks({ period, outages }, width, y = 0) {
  const spans = outages
    .map(({ since, until }) => ({
      x1: new Date(Math.max(since, period.since)),
      x2: new Date(Math.min(until, period.until)),
    }))
    .filter(({ x1, x2 }) => x2 > x1);
  const roomy = ({ x1, x2 }) => ((x2 - x1) / (period.until - period.since)) * width > rem(3.5);
  const dotted = { stroke: QUIET, strokeWidth: rem(0.14), strokeDasharray: "2,3" };
  return [
    Plot.ruleY(spans, { x1: "x1", x2: "x2", y, dy: -rem(0.3), ...dotted, className: "outage" }),
    Plot.text(spans.filter(roomy), {
      x: ({ x1, x2 }) => new Date((+x1 + +x2) / 2),
      y,
      text: () => "No data",
      dy: -rem(1),
    }),
  ];
}

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export function textWidth(text, size, weight = "normal") {
  ruler.font = `${weight} ${size}px ${getComputedStyle(document.documentElement).fontFamily}`;
  return ruler.measureText(text).width;
}

/** Lines that fit the width, broken between words where that is possible. */
export function wrapped(text, width, size, weight) {
  const lines = [];
  for (let rest = [...text.trim()]; rest.length;) {
    const fits = (length) => textWidth(rest.slice(0, length).join(""), size, weight) <= width;
    const longest = d3.bisector((length) => +!fits(length)).left(d3.range(1, rest.length + 1), 1);
    const blank = longest < rest.length ? rest.lastIndexOf(" ", longest) : -1;
    const length = blank > 0 ? blank : Math.max(longest, 1);
    lines.push(rest.slice(0, length).join(""));
    rest = [...rest.slice(length).join("").trimStart()];
  }
  return lines;
}

/** Labels on two lines at most. Those that would be cut to the same text keep their ends. */
export function fitted(labels, width, size) {
  const cut = (label) => {
    const [first, ...rest] = wrapped(label, width, size, "bold");
    if (rest.length < 2) return [first, ...rest];
    return [first, `${wrapped(rest.join(" "), width - size, size, "bold")[0]}…`];
  };
  const ending = (label) => {
    const backwards = wrapped([...label].reverse().join(""), width - size, size, "bold")[0];
    return `…${[...backwards].reverse().join("")}`;
  };
  const short = labels.map((label) => cut(label).join("\n"));
  return short.map((text, at) =>
    text.endsWith("…") && short.indexOf(text) !== short.lastIndexOf(text)
      ? `${text.split("\n")[0]}\n${ending(labels[at])}`
      : text,
  );
}

/** The points that a line would not show, having a gap on both sides. */
export function lone(points, value) {
  const missing = (at) => (points[at]?.[value] ?? null) === null;
  return points.filter((_, at) => !missing(at) && missing(at - 1) && missing(at + 1));
}

/** A chart with a row for each topic: the topics that fit, and the room for their labels. */
export function topicRows(topics, { width, height }, rowHeight) {
  const fit = Math.max(1, Math.floor((height - rem(2)) / rem(rowHeight)));
  const rows = topics.slice(0, fit);
  const marginLeft = Math.min(width * 0.4, rem(12));
  const size = { width, height: Math.min(height, rem(2) + rows.length * rem(rowHeight * 1.5)) };
  return { rows, size, layout: { marginLeft, marginTop: 0 } };
}

export function topicLabels(rows, { marginLeft }, open, channel = "y") {
  const fontSize = rem(0.85);
  const texts = fitted(
    d3.map(rows, ({ label }) => label),
    marginLeft - rem(0.3),
    fontSize,
  );
  const label = (fill, wanted) =>
    Plot.text(
      rows.filter(({ topic }) => (topic === open) === wanted),
      {
        [channel]: "topic",
        text: (row) => texts[rows.indexOf(row)],
        title: "label",
        href: (row) => address(row.view ?? { topic: row.topic, alert: null }),
        frameAnchor: "left",
        dx: -marginLeft,
        fill,
        fontSize,
        fontWeight: wanted ? "bold" : null,
        className: "topic-label",
      },
    );
  return [label(INK, false), label(ACCENT, true)];
}

/** These topics, after the one that is open. */
export function topicsOf(activity, ids) {
  const byId = d3.index(activity.topics, ({ topic }) => topic);
  const wanted = ids.slice(0, 6).includes(activity.topic) ? ids : [activity.topic, ...ids];
  return [...new Set(wanted)].map((id) => byId.get(id)).filter(Boolean);
}
