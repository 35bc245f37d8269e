// Ties the page together: the view in the address, the stream of figures, and their drawing.

import { agenda, salience, volume } from "./activity.js";
import { follow } from "./connection.js";
import { drawControls, pointAt, wireControls } from "./controls.js";
import { empty } from "./drawing.js";
import { drawEdits, wireEdits } from "./editing.js";
import { $, element } from "./element.js";
import * as evidence from "./evidence.js";
import { distribution, makeup, movement } from "./ideology.js";
import { map, parties } from "./parties.js";
import { saveMenu } from "./publishing.js";
import { sides, tracked, voice } from "./trackers.js";
import { address, embedded, go, hasSubject } from "./view.js";
import * as words from "./words.js";

const CHARTS = {
  volume,
  agenda,
  salience,
  makeup,
  distribution,
  movement,
  words: evidence.words,
  voice,
  tracked,
  sides,
  parties,
  map,
  rising: words.rising,
  alerts: words.alerts,
  wording: evidence.wording,
  politicians: evidence.politicians,
  citizens: evidence.citizens,
};
const READING_MS = 4000; // a chart holds still for this long after it was touched
const LONG_HEADLINE = 26; // characters

const only = embedded && new URLSearchParams(location.search).get("chart");
const figures = Object.entries(CHARTS).filter(([id]) => !embedded || id === only);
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
  follow(`api/events${embedded ? location.search : address()}`, stream.signal, received, broke);
}

function open() {
  for (const name of Object.keys(state)) if (name !== "status") state[name] = null;
  connect();
  redraw("view");
}

function received(name, data) {
  if (state.status?.now == null) redraw("first posts");
  Object.assign(state, { [name]: data, broken: false, refusal: null });
  redraw(name);
}

function broke(refusal) {
  if ([401, 403].includes(refusal?.cause)) clear();
  Object.assign(state, { broken: !refusal, refusal });
  if (refusal?.fault) pointAt(refusal.fault);
  redraw("status");
}

/** Whoever may no longer see the figures is left with none of them. */
function clear() {
  for (const name of Object.keys(state)) state[name] = null;
  for (const id of Object.keys(drawnView)) delete drawnView[id];
  const filled = "figure > p, figure > div, .answer > :not(h2), #topic > :not(span), .notice";
  for (const part of document.querySelectorAll(`${filled}, #health, #credit`)) {
    part.replaceChildren();
    part.removeAttribute("title");
  }
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  $("#done").hidden = true;
  document.title = $("#title").textContent = "Hustings";
}

/** Does something that the reader asked for, and says so if it fails. */
async function attempt(failure, action) {
  state.failure = null;
  try {
    await action();
  } catch (error) {
    const cause = error instanceof TypeError ? "the server cannot be reached." : error.message;
    state.failure = `${failure}: ${cause}`;
  }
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
  drawControls(state);
  [$("#state").textContent, $("#state").className] = words.condition(state);
  $("#clock").textContent = words.clock(state);
  const problem = state.failure ?? (refusal?.cause !== 401 || embedded ? refusal?.message : null);
  $("#problem").hidden = !problem;
  $("#problem span").textContent = problem;
  $("#problem a").hidden = !refusal;
  $("main").hidden = Boolean(refusal);
  if (refusal) $("#topic").hidden = true;
  document.body.classList.toggle("waiting", !activity || Boolean(state.broken));
  document.body.classList.toggle("editor", Boolean(status?.may_edit));
  if (!status) return;
  document.title = `${status.title} · Hustings`;
  $("#title").textContent = status.title;
  for (const label of document.querySelectorAll(".notice")) label.textContent = status.notice ?? "";
  $("#health").replaceChildren(...words.health(state));
  if (embedded && activity) {
    const stale = state.broken ? ["Not current: reconnecting."] : [];
    const lines = [...stale, ...words.narrowing(state, only).map((part) => `${part}.`)];
    $("#credit").textContent = [...lines, ...words.credit(state, only)].join(" ");
  }
  document.documentElement.style.setProperty("--left", status.parties[0]?.colour ?? "");
  document.documentElement.style.setProperty("--right", status.parties.at(-1)?.colour ?? "");
}

function drawFigures() {
  const [label, detail] = words.subject(state);
  $("#topic").hidden = !hasSubject();
  [$("#topic-label").textContent, $("#topic-words").textContent] = [label, detail];
  drawEdits(state);
  $("#evidence").hidden = !hasSubject() && !embedded;
  // The row stays as it is while a new period is read, or the page would jump.
  if (hasSubject() || state.trackers)
    $("#trackers").hidden = !embedded && !state.trackers?.trackers.length;
  $("#parties").hidden = !embedded && !state.status.estimates_parties;
  $("#map").hidden = !embedded && !state.status.axes.length;
  $("#beyond").hidden = $("#parties").hidden && $("#map").hidden;
  $("#citizens").hidden = !state.evidence?.citizens;
  $("#politicians").classList.toggle("wide", $("#citizens").hidden);

  for (const [id, answer] of Object.entries(words.answers)) {
    const [headline, detail] = state.status.now ? answer(state) : ["–", ""];
    const strong = $(`#${id} strong`);
    strong.replaceChildren(...[headline].flat());
    strong.title = strong.textContent;
    strong.classList.toggle("long", strong.textContent.length > LONG_HEADLINE);
    $(`#${id} p`).textContent = detail;
  }
  for (const [id, figure] of figures) {
    if (!$(`#${id}`).checkVisibility()) continue;
    if (drawnView[id] === address() && Date.now() - touchedAt[id] < READING_MS) {
      clearTimeout(heldTimer);
      heldTimer = setTimeout(redraw, READING_MS, "touch");
    } else {
      drawFigure($(`#${id}`), state.status.now ? figure : () => ["", empty("No posts yet.")]);
      drawnView[id] =
        state.ideology && state.alerts && (state.evidence || state.trackers) && address();
    }
  }
}

function drawFigure(figure, picture) {
  const [caption, box] = [figure.querySelector(":scope > p"), figure.querySelector(":scope > div")];
  const [height, scrolled] = [box.clientHeight, box.scrollTop];
  const links = () => [...box.querySelectorAll("a")];
  const focused = links().find((link) => link === document.activeElement);
  const place = links().indexOf(focused);
  const [text, drawing] = picture(state, { width: box.clientWidth, height });
  caption.replaceChildren(...[text].flat());
  box.replaceChildren(drawing);
  box.scrollTop = scrolled;
  if (focused) {
    const same = links().find((link) => link.textContent === focused.textContent);
    (same ?? links()[place] ?? links().at(-1))?.focus({ preventScroll: true });
  }
}

function wireFigures() {
  const resized = new ResizeObserver(() => redraw("size"));
  for (const [id, picture] of figures) {
    const [figure, title] = [$(`#${id}`), $(`#${id} h3`)];
    if (id !== "citizens") title.after(saveMenu(id, title.textContent, picture, state, attempt));
    title.append(element("span", { className: "notice" }));
    figure.classList.toggle("embedded", embedded);
    for (const touch of ["pointermove", "pointerdown", "keyup"])
      figure.addEventListener(touch, () => (touchedAt[id] = Date.now()));
    resized.observe(figure.querySelector(":scope > div"));
  }
  $("main").onclick = (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!embedded) go(link.href.baseVal ?? link.href);
  };
}

document.documentElement.classList.toggle("embed", embedded);
wireControls(state, open);
wireEdits(attempt);
wireFigures();
addEventListener("popstate", open);
addEventListener("navigate", open);
document.addEventListener("visibilitychange", connect);
open();
