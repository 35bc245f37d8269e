// Beyond left and right. Each chart returns its caption and its picture.

import * as draw from "./drawing.js";
import { INK, NEUTRAL, PAPER, QUIET, RULE, empty, plot, rem } from "./drawing.js";
import { percent, plural, score } from "./format.js";

const WAITING = "Working it out…";
const TOO_FEW = "Fewer than ten scored people.";

function colours({ parties }) {
  return (party) => parties.find(({ name }) => name === party)?.colour ?? NEUTRAL;
}

export function parties({ parties: reply, status }, size) {
  if (!reply?.shares.length) return ["", empty(reply ? TOO_FEW : WAITING)];
  const { rows, size: room, layout } = draw.topicRows(reply.shares, size, 1.6);
  const labels = draw.fitted(
    d3.map(rows, ({ party }) => party),
    layout.marginLeft - rem(0.6),
    rem(0.85),
  );
  const end = ({ share, high }) => high ?? share;
  const ticks = draw.ticksIn(room.width - layout.marginLeft - rem(3), 4);
  const chart = plot(room, {
    ...layout,
    marginRight: rem(3),
    x: { domain: [0, d3.max(rows, end)], ticks, tickFormat: ".0%", tickSize: 0, label: null },
    y: { domain: rows.map(({ party }) => party), axis: null },
    color: { type: "identity" },
    marks: [
      Plot.gridX({ ticks, stroke: RULE, strokeOpacity: 1 }),
      Plot.barX(rows, {
        x: "share",
        y: "party",
        fill: ({ party }) => colours(status)(party),
        insetTop: 3,
        insetBottom: 3,
      }),
      Plot.ruleY(rows, { x1: "low", x2: "high", y: "party", stroke: INK }),
      Plot.text(rows, {
        x: end,
        y: "party",
        text: ({ share }) => percent(share),
        textAnchor: "start",
        dx: rem(0.4),
        fill: INK,
      }),
      Plot.text(rows, {
        y: "party",
        text: (_, at) => labels[at],
        frameAnchor: "left",
        dx: -layout.marginLeft,
        fill: INK,
        fontSize: rem(0.85),
      }),
    ],
  });
  const who = reply.people === null ? "those who posted" : plural(reply.people, "person", "people");
  return [
    `Shares of ${who}, with 95% intervals. This is whom they sound like, not how they vote.`,
    chart,
  ];
}

export function map({ parties: reply, status }, size) {
  if (!reply) return ["", empty(WAITING)];
  const cells = status.axes.flatMap(({ name }) =>
    reply.maps[name].map((cell) => ({ ...cell, axis: name })),
  );
  if (!cells.length)
    return ["", empty(status.axes.length ? TOO_FEW : "The model has only one axis.")];
  const placed = status.axes.flatMap(({ name: axis, parties }) =>
    status.parties.flatMap(({ name, position, colour }) =>
      Object.hasOwn(parties, name) ? { axis, name, colour, x: position, y: parties[name] } : [],
    ),
  );
  const visible = [...cells.filter(({ share }) => share > 0.001), ...placed];
  const reach = (side) =>
    Math.ceil(d3.max(visible, (one) => Math.abs(one[side])) / reply.cell + 2) * reply.cell;
  const [across, up] = [reach("x"), reach("y")];
  const fullest = d3.max(cells, ({ share }) => share);
  const scale = (edge) => ({ domain: [-edge, edge], ticks: 5, tickSize: 0, label: null });
  const end = (text, frameAnchor) =>
    Plot.text(status.axes, { fx: "name", text, frameAnchor, fill: QUIET, stroke: PAPER });
  const chart = plot(size, {
    marginLeft: rem(2.2),
    marginTop: rem(1.8),
    x: scale(across),
    y: scale(up),
    fx: { domain: status.axes.map(({ name }) => name), label: null },
    color: { type: "identity" },
    marks: [
      Plot.rect(cells, {
        fx: "axis",
        x1: "x",
        x2: ({ x }) => x + reply.cell,
        y1: "y",
        y2: ({ y }) => y + reply.cell,
        fill: QUIET,
        fillOpacity: ({ share }) => 0.6 * Math.sqrt(share / fullest),
        clip: true,
        title: ({ x, y, share }) => `${score(x)}, ${score(y)}: ${percent(share)}`,
      }),
      Plot.ruleX([0], { stroke: RULE }),
      Plot.ruleY([0], { stroke: RULE }),
      Plot.dot(placed, { fx: "axis", x: "x", y: "y", fill: "colour", stroke: PAPER, r: rem(0.4) }),
      Plot.text(placed, {
        fx: "axis",
        x: "x",
        y: "y",
        text: "name",
        dy: -rem(0.9),
        fill: INK,
        stroke: PAPER,
      }),
      end(({ poles }) => `↑ ${poles[1]}`, "top"),
      end(({ poles }) => `↓ ${poles[0]}`, "bottom"),
      end(() => "← left", "left"),
      end(() => "right →", "right"),
    ],
  });
  return [
    "The darker, the more of those who posted. Someone with few words stands nearer the middle.",
    chart,
  ];
}
