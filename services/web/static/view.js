// What is being looked at. It lives in the address, so that it can be shared.

const PARTS = [
  "span",
  "until",
  "topic",
  "q",
  "tracker",
  "side",
  "platform",
  "alert",
  "group",
  "kind",
];

export const embedded = location.pathname.endsWith("/embed");

export function currentView() {
  const parts = [...new URLSearchParams(location.search)];
  return Object.fromEntries(parts.filter(([name, value]) => value && PARTS.includes(name)));
}

/** The query string of the present view, with some changes. `null` removes a part. */
export function address(changes = {}) {
  const parts = Object.entries({ ...currentView(), ...changes })
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, value instanceof Date ? toMinute(value) : value]);
  return `?${new URLSearchParams(parts)}`.replaceAll("%3A", ":");
}

/** A topic, a search, a tracker or an alert: what has evidence to show. */
export const NO_SUBJECT = { topic: null, q: null, tracker: null, alert: null };

export function hasSubject() {
  return Object.keys(NO_SUBJECT).some((name) => name in currentView());
}

/** `amend` changes the last step, so that Back does not retrace every key press. */
export function go(query, amend = false) {
  history[amend ? "replaceState" : "pushState"](null, "", query);
  dispatchEvent(new Event("navigate"));
}

const toMinute = d3.utcFormat("%Y-%m-%dT%H:%MZ");
