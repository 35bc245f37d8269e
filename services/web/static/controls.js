// The controls that choose the period and the posts, and signing in.

import { token } from "./connection.js";
import { $, element } from "./element.js";
import { MINUTE, zone } from "./format.js";
import { NO_SUBJECT, address, currentView, go } from "./view.js";

const SPANS = { "15m": "15 min", "1h": "1 h", "6h": "6 h", "24h": "24 h", "7d": "7 d", all: "All" };

const local = d3.timeFormat("%Y-%m-%dT%H:%M");
let typing = false; // the time box is the reader's until they leave it, or go back
let changingToken = false;

export function wireControls(state, reopen) {
  for (const [value, label] of Object.entries(SPANS)) {
    const onclick = () => go(address({ span: value }));
    $("#spans").append(element("button", { value, onclick }, label));
  }
  $("#earlier").onclick = () => step(state, -1);
  $("#later").onclick = () => step(state, 1);
  $("#latest").onclick = () => go(address({ until: null }));
  $("#close-topic").onclick = () => go(address(NO_SUBJECT));
  const search = (event) => {
    event.preventDefault();
    const [q, side, platform] = ["#q", "#only-side", "#platform"].map(
      (id) => $(id).value.trim() || null,
    );
    go(address({ q, side, platform, alert: null }));
  };
  $("#search").onsubmit = $("#only-side").onchange = $("#platform").onchange = search;
  $("#kind").onchange = ({ target }) => go(address({ kind: target.value || null }));
  $("#q").oninput = (event) => !$("#q").value && currentView().q && search(event);
  const showQuery = () => ($("#q").value = currentView().q ?? "");
  for (const move of ["popstate", "navigate"]) addEventListener(move, showQuery);
  showQuery();

  let typed = false;
  const leave = () => (typing = typed = false);
  $("#until").onkeydown = () => (typing = true);
  $("#until").onblur = leave;
  addEventListener("popstate", leave);
  $("#until").onchange = ({ target }) => {
    const until = new Date(target.value);
    if (!(until.getFullYear() >= 1971 && until.getFullYear() < 3000)) return; // half typed
    go(address({ until }), typed);
    typing = typed = true;
  };
  $("#fold").onchange = ({ target }) => go(address({ until: new Date(+target.value) }));

  const signIn = (value) => {
    token.set(value);
    [$("#token").value, changingToken] = ["", false];
    reopen();
  };
  $("#sign-in").onsubmit = (event) => {
    event.preventDefault();
    signIn($("#token").value.trim());
  };
  $("#sign").onclick = () => {
    if (state.status.may_edit) return signIn(null);
    changingToken = true;
    drawControls(state);
    $("#token").focus();
  };
  // A wall screen has no keyboard. Browsers do not send this part of an address.
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) {
    token.set(decodeURIComponent(given));
    history.replaceState(null, "", location.pathname + location.search);
  }
}

export function drawControls({ status, activity, refusal }) {
  const view = currentView();
  for (const button of $("#spans").children)
    button.ariaPressed = button.value === (view.span ?? "all");
  $("#latest").ariaPressed = !view.until;
  // Not `disabled`, which would take the keyboard's focus away.
  $("#later").ariaDisabled = !view.until;
  $("#earlier").ariaDisabled = Boolean(activity) && !(activity.period.since > status?.first);
  if (activity) drawTime(activity.period.until);

  const shutOut = refusal?.cause === 401;
  $("nav").hidden = $("#search").hidden = shutOut;
  drawFilters(status, view);
  $("#sign-in").hidden = !shutOut && !changingToken;
  $("#sign-in span").textContent = !shutOut
    ? "The editor’s token"
    : token.get()
      ? "That token is wrong, or has been changed. Enter the present one"
      : "This dashboard needs its token";
  $("#sign").hidden = !status || !token.get();
  $("#sign").textContent = status?.may_edit ? "Sign out" : "Sign in to edit";
}

function drawFilters(status, view) {
  $("#only-side").hidden = !status?.parties.length;
  $("#kind").value = view.kind ?? "";
  $("#only-side").value = view.side ?? "";
  const platforms = [...new Set(["", ...(status?.platforms ?? []), view.platform ?? ""])];
  const choice = $("#platform");
  if (String(platforms) !== String([...choice.options].map(({ value }) => value))) {
    const option = (value) => element("option", { value }, value || "All platforms");
    choice.replaceChildren(...platforms.map(option));
  }
  choice.hidden = platforms.length < 3 && !view.platform;
  choice.value = view.platform ?? "";
}

/** Selects the part of the search that the server could not read. */
export function pointAt({ start, end }) {
  const units = (letters) => [...$("#q").value].slice(0, letters).join("").length;
  $("#q").focus();
  $("#q").setSelectionRange(units(start), units(end));
}

/** When the clocks go back, one reading stands for two times, and a second box tells which. */
function drawTime(until) {
  if (!typing && $("#until").value !== local(until)) $("#until").value = local(until);
  const times = [-60, -30, 0, 30, 60]
    .map((minutes) => new Date(+until + minutes * MINUTE))
    .filter((time) => local(time) === local(until));
  const fold = $("#fold");
  fold.hidden = times.length < 2;
  if (fold.value === String(+until)) return;
  fold.replaceChildren(...times.map((time) => element("option", { value: +time }, zone(time))));
  fold.value = +until;
}

function step({ status, activity }, direction) {
  if (!activity || $(direction < 0 ? "#earlier" : "#later").ariaDisabled === "true") return;
  const { since, until } = activity.period;
  const end = new Date(+until + (direction * (until - since)) / 2);
  go(address({ until: end < status.now ? end : null }));
}
