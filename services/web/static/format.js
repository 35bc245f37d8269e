// Numbers and times as a reader would say them.

export const MINUTE = 60_000;

export const count = d3.format(",.0f");
export const rate = (value) => (value < 10 ? d3.format(".1~f") : count)(value);
export const score = (value) =>
  d3
    .format("+.2f")(value)
    .replace(/^[+−]0\.00$/, "0.00");

export function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  if (share >= 0.995 && share < 1) return ">99%";
  return d3.format(share > 0 && share < 0.0995 ? ".1%" : ".0%")(share);
}

const time = d3.timeFormat("%H:%M");
const day = d3.timeFormat("%-d %b");
const dayAndTime = d3.timeFormat("%-d %b, %H:%M");
export const tick = (date) => (d3.timeDay(date) < date ? time(date) : day(date));

export function zone(date) {
  return new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(date).at(-1).value;
}

export function fullTime(date) {
  return `${d3.timeFormat("%a %-d %b %Y, %H:%M")(date)} ${zone(date)}`;
}

export function fullPeriod({ since, until }) {
  const from = d3.timeFormat("%-d %b %Y, %H:%M")(since);
  const to = d3.timeFormat(
    +d3.timeDay(since) === +d3.timeDay(until) ? "%H:%M" : "%-d %b %Y, %H:%M",
  );
  return `${from}${zone(since) === zone(until) ? "" : ` ${zone(since)}`} to ${to(until)} ${zone(until)}`;
}

/** Within an hour of a change of the clocks, a time needs its zone. */
function zoneIfNeeded(date) {
  const offset = (minutes) => new Date(+date + minutes * MINUTE).getTimezoneOffset();
  return offset(-60) === offset(60) ? "" : ` ${zone(date)}`;
}

/** A time within a period, with its day only if the period is long enough to need it. */
export function when(date, period) {
  const long = period.until - period.since > 720 * MINUTE;
  return (long ? dayAndTime : time)(date) + zoneIfNeeded(date);
}

/** The window that starts then. Its figures are of all of it, not of its first minute. */
export function during(start, period) {
  const { width_minutes: width } = period;
  if (width === 1) return when(start, period);
  const end = new Date(+start + width * MINUTE);
  return `${when(start, period)}–${(width < 1440 ? time : dayAndTime)(end)}${zoneIfNeeded(end)}`;
}

/** An alert's message is written for any reader, in UTC. The page has one zone throughout. */
export function inLocalTime(message, period) {
  const times = /(?:(\d\d:\d\d) to )?(\d\d:\d\d) UTC on (\d{4}-\d\d-\d\d)/g;
  return message.replace(times, (_, from, to, date) => {
    const [start, end] = [from ?? to, to].map((clock) => new Date(`${date}T${clock}Z`));
    if (!from) return when(end, period);
    const began = start < end ? start : d3.utcDay.offset(start, -1);
    return `${when(began, period)} to ${time(end)}${zoneIfNeeded(end)}`;
  });
}

export function duration(seconds) {
  const units = [
    [86_400, "day"],
    [3600, "hour"],
    [60, "minute"],
    [1, "second"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size || seconds === size) ?? units[3];
  return plural(Math.round(seconds / size), unit);
}

export function plural(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** Two whole percentages that add up to 100. */
export function split(leftShare) {
  const left = Math.round(100 * leftShare);
  return [`${left}%`, `${100 - left}%`];
}

/** Whether a group's people cannot be counted, which leaves only its figures per post. */
export const uncounted = ({ ideology }) => ideology === null;

/** A group's figures per post, in the places of those per person. `perPost` marks them. */
export function byPosts(leaning) {
  return {
    ...leaning,
    perPost: true,
    ideology: leaning.ideology_per_post,
    low: leaning.low_per_post,
    high: leaning.high_per_post,
    left_share: leaning.left_share_per_post,
    left_share_low: null,
    left_share_high: null,
  };
}

export const available = (leaning) => (uncounted(leaning) ? byPosts(leaning) : leaning);

/** A mean position with its 95% interval. */
export function estimate({ ideology, low, high, perPost }) {
  const reach = d3.format(".2f")(Math.max((high - low) / 2, 0.01));
  return `${score(ideology)}\u00a0±${reach}${perPost ? " per post" : ""}`;
}

/** What a group's figures count. */
export function counted({ people, scored_posts, perPost }, sample) {
  if (perPost) {
    const posts = sample === 1 ? count(scored_posts) : `about ${d3.format(",.2r")(scored_posts)}`;
    return `${posts} posts by scored people`;
  }
  if (sample === 1) return plural(people, "scored person", "scored people");
  return `about ${d3.format(",.2r")(people)} scored people`;
}

/** What a topic's share is of. */
export function whose({ narrowing }) {
  return narrowing ? "the public’s matching posts" : "the public’s posts";
}
