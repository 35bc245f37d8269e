// Charts of the people who posted. Each returns its caption and its picture.

import * as draw from "./drawing.js";
import { INK, LEFT, PAPER, QUIET, RIGHT, RULE, empty, middle, plot, rem } from "./drawing.js";
import { MINUTE, available, byPosts, counted, uncounted } from "./format.js";
import { duration, during, estimate, percent, score, split } from "./format.js";
import { currentView } from "./view.js";

const BIN = 0.25;

/** Why there is nothing to draw, if there is not. */
export function lacking(state) {
  if (unscored(state) || state.ideology.overall) return unscored(state);
  return tooFew(
    state.ideology.topic === null ? "in this period" : "in this topic",
    state.ideology.sample,
  );
}

function unscored({ status, ideology }) {
  if (!status.parties.length) return "This run has no model, so no one is scored.";
  return ideology ? null : "Working it out…";
}

function tooFew(where, sample) {
  const remedy = sample < 1 ? " A shorter period looks at more of them." : "";
  return `Fewer than ten scored people ${where}${sampled(sample)}.${remedy}`;
}

/** Without a window that has only just begun, whose few people would look like a swing. */
export function settledWindows({ activity, ideology }) {
  const last = activity.windows.findLast(({ posts_per_minute }) => posts_per_minute !== null);
  return ideology.windows.filter(
    ({ start }) => start >= activity.period.since && !(start > last?.start),
  );
}

export function distribution(state, size) {
  if (lacking(state)) return ["", empty(lacking(state))];
  const { sample, period } = state.ideology;
  const overall = available(state.ideology.overall);
  // The outline must count what the bars count, or be left out.
  const [bins, earlier] = [state.ideology.distribution, state.ideology.previous_distribution].map(
    (all) =>
      all
        .map((bin) => (overall.perPost ? { ...bin, share: bin.share_of_posts } : bin))
        .filter(({ share }) => share !== null),
  );
  const { parties } = state.status;
  const visible = [...bins, ...earlier].filter(({ share }) => share > 0.001);
  const reach = Math.max(
    d3.max(visible, ({ low, high }) => Math.max(-low, high)),
    d3.max(parties, ({ position }) => Math.abs(position) + BIN),
  );
  const edge = Math.ceil(reach / BIN) * BIN;
  const outline = d3.range(-edge, edge + BIN, BIN).map((x) => ({
    x,
    y: earlier.find(({ low }) => low === Math.min(x, edge - BIN))?.share ?? 0,
  }));
  const top = d3.max(visible, ({ share }) => share) * 1.14;
  const shown = bins.filter(({ low, high }) => low >= -edge && high <= edge);
  const bar = { x1: "low", x2: "high", y: "share" };
  const tierOf = tiered(parties, (size.width - rem(3.8)) / (2 * edge));
  const tiers = d3.max(tierOf) + 1;
  const chart = plot(size, {
    marginLeft: rem(2.6),
    marginTop: rem(0.4 + tiers),
    marginBottom: rem(2.8),
    x: { domain: [-edge, edge], ticks: 7, tickFormat: signed, tickSize: rem(0.3), label: null },
    y: { domain: [0, top], ticks: 4, tickFormat: ".0%", tickSize: 0, label: null },
    color: { type: "identity" },
    marks: [
      Plot.gridY({ ticks: 4, stroke: RULE, strokeOpacity: 1 }),
      Plot.rectY(shown, {
        ...bar,
        fill: ({ low }) => (low < 0 ? LEFT : RIGHT),
        insetLeft: 1,
        insetRight: 1,
      }),
      earlier.length
        ? Plot.lineY(outline, {
            x: "x",
            y: "y",
            curve: "step-after",
            stroke: INK,
            strokeWidth: rem(0.09),
          })
        : null,
      parties.map((party, at) =>
        Plot.ruleX([party], {
          x: "position",
          stroke: INK,
          strokeOpacity: 0.6,
          strokeDasharray: "3,3",
          insetTop: -rem(tierOf[at]),
        }),
      ),
      parties.map((party, at) =>
        Plot.text([party], {
          x: "position",
          text: "name",
          fill: `color-mix(in oklab, ${party.colour}, ${INK} 20%)`,
          stroke: PAPER,
          frameAnchor: "top",
          dy: -rem(1.1 + tierOf[at]),
          fontSize: rem(0.9),
          fontWeight: "bold",
        }),
      ),
      Plot.ruleY([0], { stroke: INK }),
      Plot.text(["← Left"], {
        frameAnchor: "bottom-left",
        dy: rem(2.4),
        fill: LEFT,
        fontWeight: "bold",
      }),
      Plot.text(["Right →"], {
        frameAnchor: "bottom-right",
        dy: rem(2.4),
        fill: RIGHT,
        fontWeight: "bold",
      }),
      Plot.tip(
        shown,
        Plot.pointerX({
          x: ({ low }) => low + BIN / 2,
          y: "share",
          title: ({ low, high, share }) => `${score(low)} to ${score(high)}: ${percent(share)}`,
          fontSize: rem(0.8),
        }),
      ),
    ],
  });
  const before = duration((period.until - period.since) / 1000).replace(/^1 /, "");
  const caption =
    `Share of ${counted(overall, sample)}${sampled(sample)}. ` +
    `Dashes mark the parties’ politicians${earlier.length ? `; the outline is the ${before} before` : ""}.`;
  return [caption, chart];
}

/** For each party from the left, the lowest line on which its name has room. */
function tiered(parties, pixelsPerUnit) {
  const ends = [];
  return parties.map(({ name, position }) => {
    const half = draw.textWidth(name, rem(0.9), "bold") / 2 + rem(0.15);
    const free = ends.findIndex((end) => end <= position * pixelsPerUnit - half);
    const tier = free < 0 ? ends.length : free;
    ends[tier] = position * pixelsPerUnit + half;
    return tier;
  });
}

export function movement(state, size) {
  if (lacking(state)) return ["", empty(lacking(state))];
  const { activity, ideology } = state;
  const { period } = ideology;
  const windows = settledWindows(state);
  // The line is of one kind throughout, since a change of kind would look like a movement.
  const perPost = windows.filter(uncounted).length > windows.length / 2;
  const line = perPost ? windows.map(byPosts) : windows.filter((window) => !uncounted(window));
  const rings = (perPost ? [] : windows.filter(uncounted)).map((window) => ({
    ...byPosts(window),
    x: middle(+window.start, period),
  }));
  const wider = period.width_minutes > activity.period.width_minutes;
  const widened = wider ? ` in each ${duration(period.width_minutes * 60).replace(/^1 /, "")}` : "";
  const caption =
    `Mean position ${perPost ? "per post, not per person" : "of the people posting"}${widened}, ` +
    `with its 95% interval${sampled(ideology.sample)}${rings.length ? ". Rings are per post" : ""}`;
  const known = d3.index(line, ({ start }) => +start);
  if (!known.size) return [caption, empty(tooFew("in each window", ideology.sample))];
  const points = d3
    .range(+period.since, +period.until, period.width_minutes * MINUTE)
    .map((start) => ({
      ideology: null,
      ...known.get(start),
      x: middle(start, period),
    }));
  const present = [...points.filter(({ ideology }) => ideology !== null), ...rings];
  const domain = [d3.min(present, ({ low }) => low), d3.max(present, ({ high }) => high)];
  // With zero always in view, a small wobble cannot pass for a swing.
  const [low, high] = [Math.min(domain[0], -0.1), Math.max(domain[1], 0.1)];
  const ticks = draw.ticksIn(size.height - rem(4.6), 2);
  const alone = draw.lone(points, "ideology");
  const xy = { x: "x", y: "ideology" };
  const side = (text, frameAnchor, fill, dy) =>
    Plot.text([text], { frameAnchor, fill, stroke: PAPER, dx: rem(0.3), dy, fontWeight: "bold" });
  const chart = plot(size, {
    marginLeft: rem(2.6),
    marginTop: rem(0.5),
    x: draw.timeScale(activity.period, size.width),
    y: {
      domain: [low, high],
      inset: rem(1.2),
      ticks,
      tickFormat: signed,
      tickSize: 0,
      label: null,
    },
    marks: [
      Plot.rectY([0], { y1: 0, y2: high, insetTop: -rem(1.2), fill: RIGHT, fillOpacity: 0.07 }),
      Plot.rectY([0], { y1: low, y2: 0, insetBottom: -rem(1.2), fill: LEFT, fillOpacity: 0.07 }),
      draw.outageMarks(activity, size.width, low),
      Plot.gridY({ ticks, stroke: RULE, strokeOpacity: 1 }),
      Plot.ruleY([0], { stroke: QUIET }),
      Plot.areaY(points, {
        x: "x",
        y1: "low",
        y2: "high",
        fill: INK,
        fillOpacity: 0.16,
        className: "interval",
      }),
      Plot.lineY(points, { ...xy, stroke: INK, strokeWidth: rem(0.12) }),
      Plot.ruleX(alone, {
        x: "x",
        y1: "low",
        y2: "high",
        stroke: INK,
        strokeOpacity: 0.25,
        strokeWidth: rem(0.2),
      }),
      Plot.dot(alone, { ...xy, fill: INK, r: rem(0.15) }),
      Plot.dot(rings, { ...xy, stroke: INK, r: rem(0.2) }),
      side("↑ Right", "top-left", RIGHT, rem(0.3)),
      side("↓ Left", "bottom-left", LEFT, -rem(0.3)),
      Plot.tip(
        present,
        Plot.pointerX({
          ...xy,
          title: (point) => `${during(point.start, period)}\n${described(point, ideology.sample)}`,
          fontSize: rem(0.8),
        }),
      ),
    ],
  });
  return [caption, chart];
}

export function makeup(state, space) {
  if (unscored(state)) return ["", empty(unscored(state))];
  const { activity, ideology } = state;
  const leanings = d3.index(ideology.topics, ({ topic }) => topic);
  const listed = draw
    .topicsOf(activity, activity.largest)
    .filter(({ topic }) => leanings.has(topic))
    .map((topic) => ({ ...topic, ...leanings.get(topic.topic) }));
  return splitBars(listed, "topic", ideology.sample, state, space);
}

/** A bar for each topic or tracker, cut where its people's left meets their right. */
export function splitBars(listed, kind, sample, { activity, status }, space) {
  if (!status.parties.length) return ["", empty(unscored({ status }))];
  if (currentView().side) return ["", empty("Choose both sides to compare them.")];
  const perPost = listed.some(uncounted);
  const topics = perPost ? listed.map(byPosts) : listed;
  const caption = [
    perPost ? "Posts by scored people " : "Scored people ",
    draw.keyed("left", LEFT),
    " and ",
    draw.keyed("right", RIGHT),
    ` of centre${perPost ? "" : ", with 95% intervals"}${sampled(sample)}`,
  ];
  if (!topics.length) return [caption, empty(tooFew(`in each ${kind}`, sample))];
  const { rows, size, layout } = draw.topicRows(topics, space, 1.9);
  const order = d3.sort(rows, ({ left_share }) => -left_share);
  const y = "topic";
  const short = (n) => d3.format(n < 1000 && sample === 1 ? "d" : ".2~s")(n);
  const figure = (side, frameAnchor, dx, colour) =>
    Plot.text(
      rows.filter(({ left_share }) => Math.abs(side - left_share) > 0.18),
      {
        y,
        frameAnchor,
        dx,
        text: ({ left_share }) => split(left_share)[side],
        fill: textOn(colour),
        fontWeight: "bold",
      },
    );
  const chart = plot(size, {
    ...layout,
    marginRight: rem(2.9),
    x: { domain: [0, 1], ticks: [0.5], tickFormat: () => "Even", tickSize: rem(0.3), label: null },
    y: { type: "band", domain: order.map(({ topic }) => topic), axis: null, padding: 0.28 },
    marks: [
      Plot.barX(rows, { y, x1: 0, x2: "left_share", fill: LEFT }),
      Plot.barX(rows, { y, x1: "left_share", x2: 1, fill: RIGHT }),
      Plot.ruleX([0.5], { stroke: PAPER }),
      Plot.ruleY(perPost ? [] : rows, {
        y,
        x1: "left_share_low",
        x2: "left_share_high",
        dy: ((size.height - rem(1.7)) / rows.length) * 0.36 + rem(0.12), // under the bar
        stroke: INK,
        strokeWidth: rem(0.1),
      }),
      figure(0, "left", rem(0.3), status.parties[0].colour),
      figure(1, "right", -rem(0.3), status.parties.at(-1).colour),
      Plot.text(rows, {
        y,
        text: (row) => short(perPost ? row.scored_posts : row.people),
        frameAnchor: "right",
        dx: rem(2.9),
      }),
      Plot.text([perPost ? "Posts" : "People"], {
        frameAnchor: "bottom-right",
        dx: rem(2.9),
        dy: rem(1.2),
      }),
      draw.topicLabels(rows, layout, activity.topic),
      Plot.tip(
        rows,
        Plot.pointerY({
          y,
          x: 0.5,
          title: (row) => described(row, sample),
          fontSize: rem(0.8),
        }),
      ),
    ],
  });
  return [caption, chart];
}

function described(leaning, sample) {
  return `Mean ${estimate(leaning)}\n${counted(leaning, sample)}`;
}

function sampled(sample) {
  return sample < 1 ? `, from a 1-in-${1 / sample} sample` : "";
}

function signed(value) {
  return value ? d3.format("+~f")(value) : "0";
}

function textOn(colour) {
  return d3.lab(colour).l > 62 ? "#16191d" : "#fff";
}
