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

export function timeScale({ since, until }, width) {
  const [domain, ticks] = [[since, until], Math.max(2, width / rem(6.5))];
  return { type: "time", domain, ticks, tickFormat: tick, tickSize: rem(0.3), label: null };
}

/** The middle of the window that starts then. */
export function middle(start, period) {
  return new Date(+start + (period.width_minutes * MINUTE) / 2);
}

/** Shading for the time that was not observed. */
export function outageMarks({ period, outages }, width) {
  const spans = outages
    .map(({ since, until, reason }) => ({
      x1: new Date(Math.max(since, period.since)),
      x2: new Date(Math.min(until, period.until)),
      reason,
    }))
    .filter(({ x1, x2 }) => x2 > x1);
  const roomy = ({ x1, x2 }) => ((x2 - x1) / (period.until - period.since)) * width > rem(3.5);
  return [
    Plot.rectX(spans, { x1: "x1", x2: "x2", fill: RULE, fillOpacity: 0.6, className: "outage" }),
    Plot.text(spans.filter(roomy), {
      x: ({ x1, x2 }) => new Date((+x1 + +x2) / 2),
      text: () => "No data",
      frameAnchor: "top",
      dy: rem(0.4),
    }),
  ];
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
  const label = (fill, wanted) =>
    Plot.text(
      rows.filter(({ topic }) => (topic === open) === wanted),
      {
        [channel]: "topic",
        text: "label",
        href: ({ topic }) => address({ topic }),
        frameAnchor: "left",
        dx: -marginLeft,
        fill,
        fontSize: rem(0.9),
        fontWeight: wanted ? "bold" : null,
        lineWidth: (marginLeft / rem(0.9)) * (wanted ? 0.9 : 0.98),
        textOverflow: "ellipsis",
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
