// What is behind a topic, a search, a tracker or an alert. Each returns its caption and its picture.

import { INK, LEFT, RIGHT, empty, keyed, plot, rem } from "./drawing.js";
import { element } from "./element.js";
import { count, percent, plural, when } from "./format.js";

const lacking = (evidence) => (evidence ? evidence.unavailable : "Reading the posts…");

export function words({ evidence, status }, { width, height }) {
  if (lacking(evidence)) return ["", empty(lacking(evidence))];
  const caption = [
    "Used by this share of the ",
    keyed("left", LEFT),
    " or ",
    keyed("right", RIGHT),
    "; | marks the other side",
  ];
  if (!status.parties.length)
    return [caption, empty("This run has no model, so no one has a side.")];
  if (!evidence.words.length)
    return [caption, empty("No word sets ten people of one side apart from the other.")];
  const fit = Math.max(1, Math.floor(height / rem(1.45)));
  const rows = d3
    .groups(evidence.words, ({ side }) => side)
    .flatMap(([, listed]) =>
      d3.sort(listed.slice(0, fit), ({ share }) => -share).map((word, rank) => ({ ...word, rank })),
    );
  const top = d3.max(rows, ({ share }) => share);
  const out = ({ side }) => (side === "left" ? -1 : 1);
  const marks = ["left", "right"].map((side) => {
    const own = rows.filter((row) => row.side === side);
    const [frameAnchor, fill] = [side, side === "left" ? LEFT : RIGHT];
    const gap = (out({ side }) * top) / 60;
    return [
      Plot.barX(own, { y: "rank", x1: gap, x2: (row) => gap + out(row) * row.share, fill }),
      Plot.tickX(
        own.filter(({ other_share }) => other_share !== null),
        { y: "rank", x: (row) => gap + out(row) * row.other_share, stroke: INK },
      ),
      Plot.text(own, {
        y: "rank",
        text: ({ word, share }) => `${percent(share)} ${word}`,
        title: ({ word, share, other_share }) =>
          `${word}: ${percent(share)}, against ${other_share === null ? "under ten people" : percent(other_share)}`,
        frameAnchor,
        dx: out({ side }) * width * 0.34,
        fill: INK,
        fontSize: rem(0.85),
        lineWidth: (width * 0.33) / rem(0.85),
        textOverflow: "ellipsis",
      }),
    ];
  });
  const ranks = d3.range(d3.max(rows, ({ rank }) => rank) + 1);
  const chart = plot(
    { width, height: Math.min(height, ranks.length * rem(1.9)) },
    {
      marginLeft: width * 0.34,
      marginRight: width * 0.34,
      marginTop: 0,
      marginBottom: 0,
      x: { domain: [-top * 1.02, top * 1.02], axis: null },
      y: { type: "band", domain: ranks, axis: null, padding: 0.3 },
      marks,
    },
  );
  return [caption, chart];
}

export function wording({ evidence }) {
  if (lacking(evidence)) return ["", empty(lacking(evidence))];
  const sampled = evidence.sample < 1 ? `, in a 1-in-${count(1 / evidence.sample)} sample` : "";
  const caption = `Not quotations: small words and endings are not kept${sampled}`;
  if (!evidence.wording.length) return [caption, empty("No ten people used the same words.")];
  const items = evidence.wording.map(({ text, people }) =>
    element(
      "li",
      {},
      element(
        "div",
        {},
        element("span", {}, text),
        element("span", { className: "change" }, plural(people, "person", "people")),
      ),
    ),
  );
  return [caption, element("ol", { tabIndex: 0 }, ...items)];
}

export function politicians({ evidence, activity }) {
  if (lacking(evidence)) return ["", empty(lacking(evidence))];
  const byline = ({ author, party }) => (party ? `${author} (${party})` : author);
  return [
    "The most typical of each side",
    quoted(evidence.politicians, byline, activity, "No politician’s post is stored for this."),
  ];
}

export function citizens({ evidence, activity }) {
  if (lacking(evidence)) return ["", empty(lacking(evidence))];
  const byline = ({ side }) => (side ? `Scored ${side}` : "Not scored");
  return [
    "Only editors see these. A quotation can be traced to its author.",
    quoted(evidence.citizens ?? [], byline, activity, "None is kept, or too few people posted."),
  ];
}

function quoted(posts, byline, { period }, otherwise) {
  const items = posts.map((post) => {
    const colour = { left: LEFT, right: RIGHT }[post.side] ?? INK;
    const aside = [post.platform, when(post.created_at, period)].filter(Boolean).join(", ");
    return element(
      "li",
      {},
      element(
        "div",
        {},
        keyed(byline(post), colour),
        element("span", { className: "change" }, aside),
      ),
      element("p", { className: "post", dir: "auto" }, post.text),
    );
  });
  return items.length ? element("ol", { tabIndex: 0 }, ...items) : empty(otherwise);
}
