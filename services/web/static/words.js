// The parts of the page that are sentences and lists.

import { LEFT, RIGHT, empty, keyed } from "./drawing.js";
import { element } from "./element.js";
import {
  available,
  count,
  counted,
  duration,
  estimate,
  fullPeriod,
  fullTime,
  inLocalTime,
  percent,
  plural,
  rate,
  split,
  when,
  whose,
} from "./format.js";
import { lacking, settledWindows } from "./ideology.js";
import { NO_SUBJECT, address, currentView } from "./view.js";

const BEHIND_SECONDS = 60;
const NOTABLE_COPIES = 0.05;
const REPLAY_SECONDS = 86_400;
const EVIDENCE = ["words", "wording", "politicians"];

function topicOf(activity, id) {
  return activity.topics.find(({ topic }) => topic === id);
}

function openAlert(reply) {
  return reply?.alerts.find(({ id }) => id === currentView().alert);
}

function following({ activity, status }) {
  return status.input !== "stopped" && !lookingBack({ activity, status });
}

/** The status runs ahead of the figures as a minute turns, so the address decides. */
function lookingBack({ activity, status }) {
  return Boolean(currentView().until) && activity?.period.until < status.now;
}

/** What a chart is narrowed to. A chart of topics marks the open one, but shows the others. */
export function narrowing({ activity, alerts }, chart) {
  const { q, tracker, side, platform } = currentView();
  const ofTopics = ["salience", "agenda", "makeup", "rising", "voice", "tracked", "sides"].includes(
    chart,
  );
  const topic = ofTopics ? null : (topicOf(activity, activity.topic)?.label ?? activity.topic);
  const alert = EVIDENCE.includes(chart) ? openAlert(alerts)?.title : null;
  const parts =
    chart === "alerts"
      ? { Tracker: tracker, Topic: topic }
      : { Search: q, Tracker: tracker, Side: side, Platform: platform, Topic: topic, Alert: alert };
  return Object.entries(parts).flatMap(([name, value]) =>
    value == null ? [] : `${name}: ${value}`,
  );
}

/** The lines under a published chart. */
export function credit({ activity, evidence, status }, chart) {
  const { period } = (EVIDENCE.includes(chart) && evidence) || activity;
  const edition = status.edition === null ? "" : ` Lexicon edition ${status.edition}.`;
  return [
    `${fullPeriod({ ...period, since: d3.max([period.since, activity.narrowing?.since]) })}.${edition}`,
    `Source: ${status.source.replace(/\.$/, "")}. People who post are not a poll.`,
  ];
}

/** A topic's top words, and the policy areas that a story falls in. */
function about({ words, areas }) {
  const shares = Object.entries(areas).map(([area, share]) => `${area} (${percent(share)})`);
  return [words.join(", "), shares.length && `In ${shares.join(", ")}`].filter(Boolean).join(". ");
}

/** The heading of what is open, and a line about it. */
export function subject({ activity, alerts, evidence }) {
  const { q, tracker } = currentView();
  const { period, narrowing } = activity;
  const alert = openAlert(alerts);
  if (alert) {
    const read = evidence && ` The words and posts below are ${fromTo(evidence.period, period)}.`;
    return [alert.title, inLocalTime(alert.message, period) + (read ?? "")];
  }
  const topic = topicOf(activity, activity.topic);
  const label = activity.topic !== null && (topic?.label ?? `There is no topic ${activity.topic}`);
  const details = [
    narrowing?.reading && narrowing.reading !== q && `Looks for ${narrowing.reading}`,
    topic && about(topic),
    narrowing?.since && `Reaches back to ${fullTime(narrowing.since)}`,
  ];
  const [names, lines] = [[tracker, q, label], details].map((parts) => parts.filter(Boolean));
  return [names.join(" · ") || "An alert", lines.join(". ")];
}

/** Alerts are raised on the stream, its topics and its trackers, and know nothing of these. */
function searching() {
  return ["q", "side", "platform"].some((name) => name in currentView());
}

function fromTo({ since, until }, within = { since, until }) {
  return `from ${when(since, within)} to ${when(until, within)}`;
}

function rise({ earlier_share, recent_share }) {
  return `${percent(earlier_share)} → ${percent(recent_share)}`;
}

export const answers = {
  loud({ activity, status }) {
    const { period, windows, posts } = activity;
    const { narrowing } = activity;
    if (narrowing?.too_few) {
      const besides = posts ? `, besides ${plural(posts, "post")} by politicians` : "";
      return ["Fewer than ten people", `posted this, or no one did${besides}`];
    }
    const notes = [
      narrowing?.stream_posts && `${percent(posts / narrowing.stream_posts)} of all posts`,
      activity.copy_share >= NOTABLE_COPIES && `${percent(activity.copy_share)} are copies`,
    ];
    const noted = (detail) => [detail, ...notes.filter(Boolean)].join("; ");
    const latest = windows.slice(-3).findLast(({ posts_per_minute }) => posts_per_minute !== null);
    if (!latest || !following({ activity, status })) {
      return [plural(posts, "post"), noted(fromTo(period))];
    }
    return [
      `${rate(latest.posts_per_minute)} posts a minute`,
      noted(
        `at ${when(latest.start, period)}; ${plural(posts, "post")} since ${when(period.since, period)}`,
      ),
    ];
  },

  about({ activity }) {
    const topic = topicOf(activity, activity.topic ?? activity.largest[0]);
    if (!topic || topic.share === null || activity.narrowing?.too_few)
      return ["–", "Too few posts with a topic."];
    const lately =
      topic.recent_share === null
        ? ""
        : `; ${percent(topic.recent_share)} since ${when(activity.recent_since, activity.period)}`;
    return [topic.label, `${percent(topic.share)} of ${whose(activity)}${lately}`];
  },

  side(state) {
    if (lacking(state)) return ["–", lacking(state)];
    const { sample, period } = state.ideology;
    const overall = available(state.ideology.overall);
    const latest = following(state) && settledWindows(state).at(-1);
    const mean = latest
      ? ` since ${when(period.since, period)}; mean at ${when(latest.start, period)}: ${estimate(available(latest))}`
      : `; mean ${estimate(overall)}`;
    const detail = `of ${counted(overall, sample)}${mean}`;
    const { side } = currentView();
    if (side)
      return [keyed(`Only the ${side}`, side === "left" ? LEFT : RIGHT), counted(overall, sample)];
    const [left, right] = split(overall.left_share);
    if (overall.perPost)
      return [[keyed(`${left} left`, LEFT), " · ", keyed(`${right} right`, RIGHT)], detail];
    // Rounded outwards, so that a range that holds a half is seen to.
    const [low, high] = [
      Math.floor(100 * overall.left_share_low),
      Math.ceil(100 * overall.left_share_high),
    ];
    const [ofLeft, ofRight] = [`${low}–${high}% left`, `${100 - high}–${100 - low}% right`];
    if (low > 50) return [keyed(ofLeft, LEFT), `Most likely ${left}, ${detail}`];
    if (high < 50) return [keyed(ofRight, RIGHT), `Most likely ${right}, ${detail}`];
    return [
      ["No clear side: ", ofRight],
      `Too wide a range to name one. Most likely ${right}, ${detail}`,
    ];
  },

  changed({ activity, alerts }) {
    const { period, recent_since } = activity;
    const current = (searching() ? [] : (alerts?.alerts ?? [])).filter(
      ({ fired_at, resolved_at }) =>
        fired_at >= recent_since || !(resolved_at && resolved_at < period.until),
    );
    // One about the whole stream says more than its echoes in single topics.
    const alert = current.find(({ topic }) => topic === null) ?? current[0];
    if (alert) {
      const others = current.length > 1 ? `, and ${plural(current.length - 1, "other")}` : "";
      return [alert.title, `Alert at ${when(alert.fired_at, period)}${others}`];
    }
    const topic = topicOf(
      activity,
      activity.rising.find((id) => id === (activity.topic ?? id)),
    );
    if (!topic) return ["Nothing stands out", `No clear rise since ${when(recent_since, period)}`];
    return [
      `▲ ${topic.label}`,
      `${rise(topic)} of ${whose(activity)} since ${when(recent_since, period)}`,
    ];
  },
};

export function rising({ activity }) {
  const { period, recent_since } = activity;
  const caption = `Share of ${whose(activity)} before and since ${when(recent_since, period)}`;
  const ids = new Set([...activity.rising.slice(0, 4), ...activity.newborn, ...activity.rising]);
  if (!ids.size) return [caption, empty("No topic is rising or new.")];
  const items = [...ids].map((id) => {
    const topic = topicOf(activity, id);
    const tag = activity.newborn.includes(id) && element("span", { className: "tag" }, "New");
    const change = activity.rising.includes(id)
      ? `▲ ${rise(topic)}`
      : `Found ${when(topic.born_at, period)}; ${plural(topic.posts, "post")}`;
    return item(
      [tag, topic.label],
      { topic: id },
      change,
      element("p", { className: "words" }, about(topic)),
    );
  });
  return [caption, element("ol", {}, ...items)];
}

/** Other kinds also resolve when they become the baseline, so only these can be said to end. */
function lasted({ kind, fired_at, resolved_at }, period) {
  const ended = resolved_at && ["silence", "lag"].includes(kind);
  return when(fired_at, period) + (ended ? `, ended ${when(resolved_at, period)}` : "");
}

export function alerts(state) {
  const items = (state.alerts?.alerts ?? []).map((alert) =>
    item(
      [alert.state === "firing" && element("span", { className: "tag" }, "Firing"), alert.title],
      {
        ...NO_SUBJECT,
        span: "3h",
        until: d3.timeMinute.offset(alert.fired_at, 30),
        topic: alert.topic,
        tracker: alert.tracker ?? null,
        alert: alert.id,
      },
      lasted(alert, state.activity.period),
      element("p", {}, inLocalTime(alert.message, state.activity.period)),
    ),
  );
  const about = narrowing(state, "alerts").length ? "about this " : "";
  return [
    `The latest first${searching() ? ". No search, side or platform narrows them." : ""}`,
    items.length ? element("ol", {}, ...items) : empty(`No alerts ${about}in this period.`),
  ];
}

function item(title, view, aside, ...more) {
  const link = element("a", { href: address(view) }, ...title);
  return element(
    "li",
    {},
    element("div", {}, link, element("span", { className: "change" }, aside)),
    ...more,
  );
}

/** The label beside the headline, and whether it is good or bad news. */
export function condition({ status, activity, broken, refusal }) {
  if (refusal?.cause === 401) return ["Signed out", ""];
  if (refusal) return ["Nothing shown", ""];
  if (broken) return ["Reconnecting: figures are not current", "bad"];
  if (!status) return ["Connecting", ""];
  if (status.input === "stopped") return ["Recorded", ""];
  if (lookingBack({ activity, status })) return ["Looking back", ""];
  if (!status.now) return ["Waiting for posts", ""];
  if (status.input === "files")
    return status.records_per_second ? ["Updating", "good"] : ["Recorded", ""];
  if (status.idle_seconds > BEHIND_SECONDS)
    return [`No posts for ${duration(status.idle_seconds)}`, "bad"];
  if (status.lag_seconds > REPLAY_SECONDS) return ["Replay", "good"];
  if (status.lag_seconds > BEHIND_SECONDS) return [`${duration(status.lag_seconds)} behind`, "bad"];
  return ["Live", "good"];
}

export function clock({ status, activity }) {
  if (!status?.now) return "";
  return fullTime(lookingBack({ activity, status }) ? activity.period.until : status.now);
}

export function health({ status, activity }) {
  const of = (wanted) => status.outcomes.filter(({ outcome }) => outcome === wanted);
  const total = (wanted) => d3.sum(of(wanted), (row) => row.count);
  const { lag_seconds: lag, waiting_records: waiting, records_per_second: speed } = status;
  const reasons = of("rejected")
    .map((row) => `${count(row.count)} ${row.reason}`)
    .join("\n");
  const coverage = status.parties.length ? (activity?.coverage ?? null) : null;
  const entries = [
    speed !== null && ["Arriving", `${rate(speed)}/s`],
    lag !== null && lag < REPLAY_SECONDS && ["Lag", duration(lag), lag > BEHIND_SECONDS],
    waiting !== null && ["Waiting", count(waiting)],
    ["Kept", count(total("kept"))],
    ["Duplicates", count(total("duplicate"))],
    ["Rejected", count(total("rejected")), total("rejected") > total("kept") / 100, reasons],
    activity?.outages.length && ["Outages", count(activity.outages.length)],
    activity?.lost_posts && ["Withheld by the feed", count(activity.lost_posts), true],
    status.undelivered_alerts && ["Alerts to deliver", count(status.undelivered_alerts), true],
    status.stray_posts && ["Stray dates", count(status.stray_posts)],
    status.edition !== null && ["Lexicon edition", String(status.edition)],
    coverage !== null && ["Lexicon coverage", percent(coverage), coverage < 0.2],
  ];
  return entries
    .filter(Boolean)
    .map(([name, value, bad, title = ""]) =>
      element(
        "div",
        { className: bad ? "bad" : "", title },
        element("dt", {}, name),
        element("dd", {}, value),
      ),
    );
}
