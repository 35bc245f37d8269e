// Charts of counts. Each returns its caption and its picture.

import * as draw from "./drawing.js";
import { ACCENT, INK, NEUTRAL, PAPER, RULE, empty, middle, plot, rem } from "./drawing.js";
import { duration, during, percent, plural, rate, whose } from "./format.js";

const NO_TOPICS = "Too few posts with a topic in this period.";

export function volume({ activity }, size) {
  const { period, windows } = activity;
  const caption = `Posts a minute, in windows of ${duration(period.width_minutes * 60)}`;
  const points = windows.map((window) => ({
    ...window,
    x: middle(window.start, period),
    y: window.posts_per_minute,
  }));
  const peak = d3.greatest(
    points.filter(({ y }) => y !== null),
    ({ y }) => y,
  );
  if (!peak || !activity.posts) {
    const none = activity.narrowing?.too_few ? "Fewer than ten people posted this" : "No posts";
    return [
      caption,
      empty(activity.posts ? "Waiting for a full minute." : `${none} in this period.`),
    ];
  }
  const colour = activity.topic === null ? NEUTRAL : ACCENT;
  const last = points.findLast(({ y }) => y !== null);
  const unfinished = last.observed < 1 ? [last] : [];
  const late = peak.x - period.since > (period.until - period.since) / 2;
  const xy = { x: "x", y: "y" };
  const tip = ({ start, y, posts, observed }) =>
    `${during(start, period)}\n${rate(y)} a minute\n${plural(posts, "post")}` +
    (observed < 1 ? `\n${percent(observed)} of the window observed` : "");
  const chart = plot(size, {
    marginLeft: rem(2.6),
    x: draw.timeScale(period, size.width),
    y: {
      domain: [0, peak.y * 1.08 || 1],
      ticks: 5,
      tickFormat: shortRate,
      tickSize: 0,
      label: null,
    },
    marks: [
      draw.outageMarks(activity, size.width),
      Plot.gridY({ ticks: 5, stroke: RULE, strokeOpacity: 1 }),
      Plot.areaY(points, { ...xy, fill: colour, fillOpacity: 0.14 }),
      Plot.lineY(points, { ...xy, stroke: colour, strokeWidth: rem(0.13), className: "volume" }),
      Plot.dot(draw.lone(points, "y"), { ...xy, fill: colour, r: rem(0.15) }),
      Plot.dot(unfinished, { ...xy, stroke: colour, fill: PAPER, r: rem(0.25) }),
      Plot.ruleY([0], { stroke: INK }),
      Plot.text([peak], {
        ...xy,
        text: ({ y, start }) => `Peak: ${rate(y)} (${during(start, period)})`,
        textAnchor: late ? "end" : "start",
        dy: -rem(0.8),
        fill: INK,
        stroke: PAPER,
        fontWeight: "bold",
      }),
      Plot.tip(
        points.filter(({ y }) => y !== null),
        Plot.pointerX({ ...xy, title: tip, fontSize: rem(0.8) }),
      ),
    ],
  });
  return [caption + (unfinished.length ? "; ○ is unfinished" : ""), chart];
}

function shortRate(value) {
  return value < 1000 ? rate(value) : d3.format("~s")(value);
}

export function salience({ activity }, space) {
  const period = { ...activity.period, width_minutes: activity.share_minutes };
  const pooled = activity.share_minutes / activity.period.width_minutes;
  const topics = draw.topicsOf(activity, activity.largest).filter(({ share }) => share !== null);
  if (!topics.length) return [`Share of ${whose(activity)}`, empty(NO_TOPICS)];
  const { rows, size, layout } = draw.topicRows(topics, space, 2.3);
  const series = rows.map(({ topic, shares }) =>
    d3.range(0, shares.length, pooled).map((at) => {
      const { start } = activity.windows[at];
      return { fy: topic, start, x: middle(start, period), y: shares[at] };
    }),
  );
  const points = series.flat();
  const top = d3.max(points, ({ y }) => y) || 1;
  if (points.every(({ y }) => y === null)) return [`Share of ${whose(activity)}`, empty(NO_TOPICS)];
  const fill = ({ fy }) => (fy === activity.topic ? ACCENT : NEUTRAL);
  const xy = { x: "x", y: "y", fy: "fy" };
  const chart = plot(size, {
    ...layout,
    marginRight: rem(2.9),
    x: draw.timeScale(period, size.width - layout.marginLeft),
    y: { domain: [0, top], axis: null },
    fy: { domain: rows.map(({ topic }) => topic), axis: null, padding: 0.08 },
    color: { type: "identity" },
    marks: [
      draw.outageMarks(activity, 0),
      Plot.ruleY([0], { stroke: RULE }),
      Plot.areaY(points, { ...xy, fill, fillOpacity: 0.3 }),
      Plot.lineY(points, { ...xy, stroke: fill, strokeWidth: rem(0.08) }),
      Plot.dot(
        series.flatMap((line) => draw.lone(line, "y")),
        { ...xy, fill, r: rem(0.14) },
      ),
      draw.topicLabels(rows, layout, activity.topic, "fy"),
      Plot.text(rows, {
        fy: "topic",
        text: ({ share }) => percent(share),
        frameAnchor: "right",
        dx: rem(2.9),
        fill: INK,
        fontSize: rem(0.9),
        fontWeight: "bold",
      }),
      Plot.tip(
        points,
        Plot.pointerX({
          ...xy,
          title: ({ start, y }) => `${during(start, period)}: ${percent(y)}`,
          fontSize: rem(0.8),
        }),
      ),
    ],
  });
  const widened = pooled > 1 ? `, in windows of ${duration(activity.share_minutes * 60)}` : "";
  return [`Share of ${whose(activity)}${widened}. Each row runs from 0 to ${percent(top)}.`, chart];
}

function noAgenda({ topic, politician_posts, topics, narrowing }) {
  if (topics.some(({ politician_share }) => politician_share !== null))
    return "The public posted too little in this period to compare.";
  return topic === null && !politician_posts
    ? `No politician posted ${narrowing ? "this " : ""}in this period.`
    : "Politicians posted too little in this period to compare.";
}

export function agenda({ activity }, space) {
  const caption = [
    "Share of posts: ",
    draw.keyed("● the public", INK),
    ", ",
    draw.keyed("◆ politicians", ACCENT),
    activity.topic === null ? ` (${plural(activity.politician_posts, "post")})` : "",
  ];
  if (!activity.agenda.length) return [caption, empty(noAgenda(activity))];
  const { rows, size, layout } = draw.topicRows(
    draw.topicsOf(activity, activity.agenda),
    space,
    1.9,
  );
  const top = d3.max(rows, (row) => Math.max(row.share, row.politician_share));
  const figure = (own, other, fill) =>
    [-1, 1].map((side) =>
      Plot.text(
        rows.filter((row) => (row[own] - row[other] || (own === "share" ? -1 : 1)) * side > 0),
        {
          x: own,
          y: "topic",
          text: (row) => percent(row[own]),
          textAnchor: side < 0 ? "end" : "start",
          dx: side * rem(0.6),
          fill,
        },
      ),
    );
  const chart = plot(size, {
    ...layout,
    x: {
      domain: [0, top],
      insetLeft: rem(2.8),
      insetRight: rem(1.6),
      ticks: 3,
      tickFormat: ".0%",
      label: null,
    },
    y: { type: "band", domain: rows.map(({ topic }) => topic), axis: null },
    marks: [
      Plot.ruleY(rows, {
        y: "topic",
        x1: "share",
        x2: "politician_share",
        stroke: RULE,
        strokeWidth: rem(0.25),
      }),
      Plot.dot(rows, { x: "share", y: "topic", fill: INK, r: rem(0.3) }),
      Plot.dot(rows, {
        x: "politician_share",
        y: "topic",
        fill: ACCENT,
        symbol: "diamond2",
        r: rem(0.33),
      }),
      figure("share", "politician_share", INK),
      figure("politician_share", "share", ACCENT),
      draw.topicLabels(rows, layout, activity.topic),
    ],
  });
  return [caption, chart];
}
