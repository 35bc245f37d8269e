// What an editor can do to the topic, search or tracker that is open.

import { request } from "./connection.js";
import { $, element } from "./element.js";
import { plural } from "./format.js";
import { NO_SUBJECT, address, currentView, go } from "./view.js";

let attempt; // does something, and shows it if that fails

export function wireEdits(attempting) {
  attempt = attempting;
  addEventListener("navigate", () => ($("#done").hidden = true));
}

/** Buttons for the open subject. They are made again only when their names change. */
export function drawEdits(state) {
  const edits = editsOf(state);
  const box = $("#edits");
  if (box.textContent !== Object.keys(edits).join(""))
    box.replaceChildren(...Object.keys(edits).map((name) => element("button", {}, name)));
  for (const button of box.children)
    button.onclick = () => attempt("Nothing was changed", edits[button.textContent]);
}

function editsOf({ activity }) {
  const { q, tracker } = currentView();
  if (tracker)
    return { "Edit tracker": () => editTracker(tracker), "Stop tracking": () => untrack(tracker) };
  if (q) return { "Save as tracker": () => saveSearch(q) };
  const topic = activity.topics.find(({ topic }) => topic === activity.topic);
  return topic ? topicEdits(topic) : {};
}

async function track(body) {
  await request("api/trackers", { method: "POST", body });
  go(address({ ...NO_SUBJECT, tracker: body.name }));
}

function saveSearch(query) {
  const name = query.replace(/["“”]/g, "").slice(0, 40).trim();
  const fields = {
    name: input("Name", name),
    group: input("Group, for share of voice", "", false),
  };
  ask("Save this search as a tracker", fields, (values) => track({ ...values, query }));
}

async function editTracker(name) {
  const { trackers } = await (await request("api/trackers?span=1m")).json();
  const { query, group } = trackers.find((tracker) => tracker.name === name);
  const fields = { query: input("Query", query), group: input("Group", group ?? "", false) };
  ask(name, fields, (values) => track({ ...values, name, replace: true }));
}

function untrack(name) {
  ask(`Stop tracking ${name}?`, {}, async () => {
    await request(`api/trackers?${new URLSearchParams({ name })}`, { method: "DELETE" });
    go(address(NO_SUBJECT));
  });
}

function topicEdits({ topic, label, known, born_at }) {
  const rename = () =>
    ask(`Rename “${label}”`, { label: input("Label", label) }, (values) =>
      edit({ action: "rename", topic, ...values }, `“${label}” was renamed.`, { topic }),
    );
  const merge = async () => {
    const topics = await (await request("api/topics")).json();
    const options = topics
      .filter((other) => other.born_at && !other.known && other.topic !== topic)
      .map((other) =>
        element(
          "option",
          { value: other.topic },
          `${other.label} (${plural(other.posts, "post")})`,
        ),
      );
    const into = element("label", {}, "Into", element("select", { required: true }, ...options));
    ask(`Merge “${label}”`, { into }, ({ into }) =>
      edit({ action: "merge", topic, into: +into }, `“${label}” was merged.`, { topic: into }),
    );
  };
  const hide = () => edit({ action: "hide", topic }, `“${label}” was hidden.`, { topic: null });
  return born_at && !known ? { Rename: rename, Merge: merge, Hide: hide } : { Rename: rename };
}

/** Makes an edit, shows this view, and offers to take the edit back. */
async function edit(body, told, view) {
  const made = await (await request("api/edits", { method: "POST", body })).json();
  const before = address();
  $("#done button").onclick = () =>
    attempt("The edit stands", async () => {
      await request(`api/edits/${made.edit}`, { method: "DELETE" });
      go(before);
    });
  go(address(view), address(view) === before);
  [$("#done span").textContent, $("#done").hidden] = [told, false];
}

function input(label, value, required = true) {
  return element("label", {}, label, element("input", { value, required, spellcheck: false }));
}

/** A form that stays open, with the server's reason, until `send` succeeds. */
function ask(title, fields, send) {
  const [dialog, problem] = [$("#editing"), $("#editing [role=alert]")];
  [$("#editing h2").textContent, problem.textContent] = [title, ""];
  $("#editing div").replaceChildren(...Object.values(fields));
  $("#editing [type=button]").onclick = () => dialog.close();
  $("#editing form").onsubmit = async (event) => {
    event.preventDefault();
    const values = Object.entries(fields).map(([name, { control }]) => [
      name,
      control.value.trim() || null,
    ]);
    try {
      await send(Object.fromEntries(values));
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  dialog.showModal();
}
