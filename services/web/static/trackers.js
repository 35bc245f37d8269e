// Charts of the saved searches. Each returns its caption and its picture.

import * as draw from "./drawing.js";
import { INK, NEUTRAL, RULE, empty, middle, plot, rem } from "./drawing.js";
import { element } from "./element.js";
import { MINUTE, count, duration, during, percent, plural, when } from "./format.js";
import { splitBars } from "./ideology.js";
import { address, currentView } from "./view.js";

// None is the colour of a side: a candidate's mentions come from both.
const COLOURS = ["#7b3294", "#009e73", "#b8860b", "#cc79a7", "#5b636e", "#8c510a", "#17a2b8"];
const WAITING = "Working it out…";

/** As the rows of a chart of topics, the largest first. */
function asRows(trackers) {
  return d3
    .sort(trackers, ({ posts }) => -posts)
    .map((one) => ({ ...one, topic: one.name, label: one.name, view: { tracker: one.name } }));
}

/** The privacy floor would look like silence. */
function floorNote(trackers, what) {
  const few = trackers.filter(({ too_few }) => too_few).map(({ name }) => name);
  return few.length ? ` ${what}, with under ten citizens: ${few.join(", ")}.` : "";
}

/** A point for each window. There is none where the stream was not observed. */
function points(values, period, { windows }) {
  const heard = windows.filter(({ posts }) => posts !== null).map(({ start }) => +start);
  return values.map((value, at) => {
    const start = new Date(+period.since + at * period.width_minutes * MINUTE);
    const observed = heard.some(
      (time) => time >= start && time < +start + period.width_minutes * MINUTE,
    );
    return { start, x: middle(start, period), y: observed ? value : null };
  });
}

export function voice({ trackers: reply, activity }, size) {
  if (!reply) return ["", empty(WAITING)];
  const { period } = reply;
  const groups = d3.group(
    reply.trackers.filter(({ group }) => group),
    ({ group }) => group,
  );
  const group = groups.has(currentView().group) ? currentView().group : [...groups.keys()][0];
  const others = [...groups.keys()]
    .filter((other) => other !== group)
    .flatMap((other) => [" ", element("a", { href: address({ group: other }) }, other)]);
  const members = groups.get(group) ?? [];
  const rivals = members.filter(({ too_few }) => !too_few);
  const began = d3.max(rivals, ({ since }) => since);
  const late = began > period.since ? ` since ${when(began, period)}` : "";
  const about = `Each one’s share of the posts in “${group}”${late}, in windows of ${duration(period.width_minutes * 60)}.${floorNote(members, "Left out")}`;
  const caption = group ? [about, ...(others.length ? [" Also:", ...others] : [])] : "";
  if (members.length < 2)
    return [caption, empty("Give two trackers the same group to compare them.")];
  if (rivals.every(({ voice }) => voice === null))
    return [caption, empty("Too few posts in this period.")];

  const rows = asRows(rivals).map((row) => {
    const colour = COLOURS[members.findIndex(({ name }) => name === row.name) % COLOURS.length];
    return { ...row, colour, line: points(row.voices, period, activity) };
  });
  const marginRight = Math.min(size.width * 0.3, rem(9));
  const top = Math.min(1, d3.max(rows, ({ line }) => d3.max(line, ({ y }) => y)) * 1.1 || 1);
  const named = rows.slice(0, Math.floor((size.height - rem(2)) / rem(2.6)));
  const labels = draw.fitted(
    d3.map(named, ({ name }) => name),
    marginRight - rem(0.8),
    rem(0.85),
  );
  const drops = besideTheirEnds(named, top, size.height - rem(2.2));
  const tip = ({ start }, at) =>
    [
      during(start, period),
      ...named.map(({ name, voices }) => `${name}: ${percent(voices[at] ?? 0)}`),
    ].join("\n");
  const chart = plot(size, {
    marginLeft: rem(2.6),
    marginRight,
    marginTop: rem(0.5),
    x: draw.timeScale(period, size.width - marginRight),
    y: { domain: [0, top], ticks: 4, tickFormat: ".0%", tickSize: 0, label: null },
    marks: [
      Plot.gridY({ ticks: 4, stroke: RULE, strokeOpacity: 1 }),
      draw.outageMarks(activity, size.width - marginRight),
      rows.map(({ line, colour }) => [
        Plot.lineY(line, { x: "x", y: "y", stroke: colour, strokeWidth: rem(0.14) }),
        Plot.dot(draw.lone(line, "y"), { x: "x", y: "y", fill: colour, r: rem(0.15) }),
      ]),
      Plot.ruleY([0], { stroke: INK }),
      named.map((row, at) =>
        Plot.text([row], {
          text: () => `${labels[at].replace(/\n.*/, "…")}\n${percent(row.voice)} overall`,
          title: "name",
          href: () => address(row.view),
          frameAnchor: "top-right",
          textAnchor: "start",
          dx: rem(0.8),
          dy: drops[at],
          lineHeight: 1.15,
          fill: `color-mix(in oklab, ${row.colour}, ${INK} 20%)`,
          fontSize: rem(0.85),
          fontWeight: "bold",
          className: "topic-label",
        }),
      ),
      Plot.tip(rows[0].line, Plot.pointerX({ x: "x", y: "y", title: tip, fontSize: rem(0.8) })),
    ],
  });
  return [caption, chart];
}

/** How far down each line's label goes: level with the line's end, where there is room. */
function besideTheirEnds(rows, top, height) {
  const tall = rem(2.6);
  const drops = rows.map(({ line }) => {
    const end = line.findLast(({ y }) => y !== null)?.y ?? 0;
    return (1 - end / top) * height - rem(0.5);
  });
  let free = 0;
  d3.sort(d3.range(rows.length), (at) => drops[at]).forEach((at, rank) => {
    drops[at] = Math.max(free, Math.min(drops[at], height - (rows.length - rank) * tall));
    free = drops[at] + tall;
  });
  return drops;
}

export function tracked({ trackers: reply, activity }, space) {
  if (!reply) return ["", empty(WAITING)];
  const { period } = reply;
  const { rows, size, layout } = draw.topicRows(asRows(reply.trackers), space, 2);
  if (!rows.length) return ["", empty("There are no trackers.")];
  const lines = rows.map(({ topic, windows }) => {
    const top = d3.max(windows) || 1;
    return points(windows, period, activity).map((point) => {
      return { ...point, fy: topic, posts: point.y, y: point.y && point.y / top };
    });
  });
  const [series, alone] = [lines.flat(), lines.flatMap((line) => draw.lone(line, "y"))];
  const xy = { x: "x", y: "y", fy: "fy" };
  const chart = plot(size, {
    ...layout,
    marginRight: rem(3.8),
    x: draw.timeScale(period, size.width - layout.marginLeft - rem(3)),
    y: { domain: [0, 1], axis: null },
    fy: { domain: rows.map(({ topic }) => topic), axis: null, padding: 0.15 },
    marks: [
      Plot.ruleY([0], { stroke: RULE }),
      Plot.areaY(series, { ...xy, fill: NEUTRAL, fillOpacity: 0.3 }),
      Plot.lineY(series, { ...xy, stroke: NEUTRAL, strokeWidth: rem(0.08) }),
      Plot.dot(alone, { ...xy, fill: NEUTRAL, r: rem(0.14) }),
      draw.topicLabels(rows, layout, null, "fy"),
      Plot.text(rows, {
        fy: "topic",
        text: ({ posts }) => (posts < 1e5 ? count(posts) : d3.format(".3~s")(posts)),
        frameAnchor: "right",
        dx: rem(3.8),
        fill: INK,
        fontSize: rem(0.9),
        fontWeight: "bold",
      }),
      Plot.tip(
        series,
        Plot.pointerX({
          ...xy,
          title: ({ start, posts }) => `${during(start, period)}: ${plural(posts, "post")}`,
          fontSize: rem(0.8),
        }),
      ),
    ],
  });
  const more = reply.trackers.length - rows.length;
  const rest = more ? ` The CSV has ${plural(more, "other")}.` : "";
  return [`Posts, each row on its own scale.${floorNote(rows, "Only politicians’ posts")}${rest}`, chart];
}

export function sides(state, space) {
  const { trackers: reply } = state;
  if (!reply) return ["", empty(WAITING)];
  const listed = asRows(reply.trackers).filter(({ leaning }) => leaning);
  const rows = listed.map((row) => ({ ...row.leaning, ...row }));
  return splitBars(rows, "tracker", reply.sample, state, space);
}
