// Ties the page together: the view in the address, the stream of figures, and the controls.

import { agenda, salience, volume } from "./activity.js";
import { follow, rememberToken, request } from "./connection.js";
import { empty } from "./drawing.js";
import { element } from "./element.js";
import { distribution, makeup, movement } from "./ideology.js";
import { address, currentView, go } from "./view.js";
import * as words from "./words.js";

const SPANS = { "15m": "15 min", "1h": "1 h", "6h": "6 h", "24h": "24 h", "7d": "7 d", all: "All" };
const FIGURES = {
  volume,
  agenda,
  salience,
  makeup,
  distribution,
  movement,
  rising: words.rising,
  alerts: words.alerts,
};
const READING_MS = 4000; // a chart holds still for this long after it was touched

const $ = (selector) => document.querySelector(selector);
const state = {};
const touchedAt = {};
const drawnView = {};
let stream = new AbortController();
let changed = new Set();
let heldTimer;

function connect() {
  stream.abort();
  stream = new AbortController();
  // Browsers allow six connections to a host, so a hidden tab gives up its own.
  if (document.hidden) return;
  follow(`api/events${address()}`, stream.signal, received, broke);
}

function open() {
  Object.assign(state, { activity: null, ideology: null, alerts: null, refusal: null });
  connect();
  redraw("view");
}

function received(name, data) {
  if (state.status?.now == null) redraw("first posts");
  Object.assign(state, { [name]: data, broken: false, refusal: null });
  redraw(name);
}

function broke(refusal) {
  Object.assign(state, { broken: !refusal, refusal });
  redraw("status");
}

function redraw(cause) {
  if (!changed.size) {
    requestAnimationFrame(() => {
      const causes = changed;
      changed = new Set();
      drawFrame();
      if (state.status && state.activity && (causes.size > 1 || !causes.has("status")))
        drawFigures();
    });
  }
  changed.add(cause);
}

function drawFrame() {
  const { status, activity, refusal } = state;
  const view = currentView();
  const signingIn = refusal?.cause === 401;
  [$("#state").textContent, $("#state").className] = words.condition(
    state,
    activity?.period.until < status?.now,
  );
  $("#clock").textContent = words.clock(state);
  $("#problem").textContent = refusal && !signingIn ? refusal.message : "";
  $("#sign-in").hidden = !signingIn;
  $("main").hidden = Boolean(refusal);
  document.body.classList.toggle("waiting", !activity || Boolean(state.broken));

  for (const button of $("#spans").children)
    button.ariaPressed = button.value === (view.span ?? "all");
  $("#latest").ariaPressed = !view.until;
  $("#later").disabled = !view.until || !activity;
  $("#earlier").disabled = !(activity?.period.since > status?.first);
  if (activity && document.activeElement !== $("#until")) {
    $("#until").value = d3.timeFormat("%Y-%m-%dT%H:%M")(activity.period.until);
  }
  if (!status) return;
  document.title = `${status.title} · Hustings`;
  $("#title").textContent = status.title;
  for (const label of document.querySelectorAll(".notice")) label.textContent = status.notice ?? "";
  $("#health").replaceChildren(...words.health(state));
  document.documentElement.style.setProperty("--left", status.parties[0]?.colour ?? "");
  document.documentElement.style.setProperty("--right", status.parties.at(-1)?.colour ?? "");
}

function drawFigures() {
  const { activity } = state;
  const topic = activity.topics.find(({ topic }) => topic === activity.topic);
  $("#topic").hidden = activity.topic === null;
  $("#topic-label").textContent = topic?.label ?? `There is no topic ${activity.topic}`;
  $("#topic-words").textContent = topic?.words.join(", ") ?? "";

  for (const [id, answer] of Object.entries(words.answers)) {
    const [headline, detail] = state.status.now ? answer(state) : ["–", ""];
    $(`#${id} strong`).replaceChildren(...[headline].flat());
    $(`#${id} strong`).title = $(`#${id} strong`).textContent;
    $(`#${id} p`).textContent = detail;
  }
  for (const [id, figure] of Object.entries(FIGURES)) {
    if (drawnView[id] === address() && Date.now() - touchedAt[id] < READING_MS) {
      clearTimeout(heldTimer);
      heldTimer = setTimeout(redraw, READING_MS, "touch");
    } else {
      drawFigure($(`#${id}`), state.status.now ? figure : () => ["", empty("No posts yet.")]);
      drawnView[id] = state.ideology && state.alerts && address();
    }
  }
}

function drawFigure(figure, picture) {
  const [caption, box] = [figure.querySelector(":scope > p"), figure.querySelector(":scope > div")];
  const [height, scrolled] = [box.clientHeight, box.scrollTop];
  const [text, drawing] = picture(state, { width: box.clientWidth, height });
  caption.replaceChildren(...[text].flat());
  box.replaceChildren(drawing);
  box.scrollTop = scrolled;
}

function step(direction) {
  const { since, until } = state.activity.period;
  const end = new Date(+until + (direction * (until - since)) / 2);
  go(address({ until: end < state.status.now ? end : null }));
}

async function download(chart) {
  const reply = await request(`api/charts/${chart}.csv${address()}`);
  const href = URL.createObjectURL(await reply.blob());
  element("a", { href, download: `${chart}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function wireControls() {
  for (const [value, label] of Object.entries(SPANS)) {
    $("#spans").append(
      element("button", { value, onclick: () => go(address({ span: value })) }, label),
    );
  }
  $("#earlier").onclick = () => step(-1);
  $("#later").onclick = () => step(1);
  $("#latest").onclick = () => go(address({ until: null }));
  $("#close-topic").onclick = () => go(address({ topic: null }));
  $("#until").onchange = ({ target }) => {
    const until = new Date(target.value);
    if (until.getFullYear() >= 1971) go(address({ until })); // not while the year is being typed
  };
  $("#sign-in").onsubmit = (event) => {
    event.preventDefault();
    rememberToken($("#token").value);
    open();
  };
  $("main").onclick = (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href.baseVal ?? link.href);
  };
}

function wireFigures() {
  const resized = new ResizeObserver(() => redraw("size"));
  for (const figure of document.querySelectorAll("figure")) {
    const [title, chart] = [figure.querySelector("h3"), figure.dataset.csv];
    const ariaLabel = `Download “${title.textContent}” as CSV`;
    if (chart)
      title.after(
        element(
          "button",
          { className: "download", ariaLabel, onclick: () => download(chart) },
          "↓ CSV",
        ),
      );
    title.append(element("span", { className: "notice" }));
    figure.onpointermove =
      figure.onpointerdown =
      figure.onkeyup =
        () => (touchedAt[figure.id] = Date.now());
    resized.observe(figure.querySelector("div"));
  }
}

wireControls();
wireFigures();
addEventListener("popstate", open);
document.addEventListener("visibilitychange", connect);
open();
