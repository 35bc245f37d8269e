// What is being looked at. It lives in the address, so that it can be shared.

export function currentView() {
  return Object.fromEntries(
    [...new URLSearchParams(location.search)].filter(
      ([name, value]) => value && ["span", "until", "topic"].includes(name),
    ),
  );
}

/** The query string of the present view, with some changes. `null` removes a part. */
export function address(changes = {}) {
  const parts = Object.entries({ ...currentView(), ...changes })
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, value instanceof Date ? toMinute(value) : value]);
  return `?${new URLSearchParams(parts)}`.replaceAll("%3A", ":");
}

export function go(query) {
  history.pushState(null, "", query);
  dispatchEvent(new PopStateEvent("popstate"));
}

const toMinute = d3.utcFormat("%Y-%m-%dT%H:%MZ");
