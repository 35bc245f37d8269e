// The stream of figures. It uses fetch, because EventSource can neither send a token nor notice
// that a connection has gone silent.

import { embedded } from "./view.js";

const TOKEN = "hustings-token";
const SILENT_MS = 20_000; // the server pings every 15 seconds
const RETRY_MS = [500, 1000, 2000, 5000];
const TIMES = /^(since|until|start|first|now|.*_(at|since))$/;

export class Refused extends Error {}

/** The token that this browser remembers. An embedded chart has a key of its own instead. */
export const token = {
  get: () => (embedded ? null : localStorage.getItem(TOKEN)),
  set: (value) => (value ? localStorage.setItem(TOKEN, value) : localStorage.removeItem(TOKEN)),
};

export async function request(path, { body, ...options } = {}) {
  const headers = { "Content-Type": "application/json" };
  if (token.get()) headers.Authorization = `Bearer ${token.get().replace(/[^!-~]/g, "")}`;
  const reply = await fetch(path, { headers, body: body && JSON.stringify(body), ...options });
  if (reply.ok) return reply;
  const { detail, fault } = await reply.json().catch(() => ({}));
  const kind = reply.status < 500 ? Refused : Error;
  const error = new kind(detail ?? `the server answered ${reply.status}.`, { cause: reply.status });
  throw Object.assign(error, { fault });
}

/** Hands over each event until `signal` aborts, reconnecting whenever the stream breaks. */
export async function follow(path, signal, onEvent, onBreak) {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      for await (const [name, data] of events(path, signal)) {
        if (name === "problem") throw new Refused(data.detail, { cause: 422 });
        failures = 0;
        onEvent(name, data);
      }
    } catch (error) {
      if (error instanceof Refused) return onBreak(error);
    }
    if (signal.aborted) return;
    onBreak();
    await new Promise((resume) => setTimeout(resume, RETRY_MS[failures] ?? RETRY_MS.at(-1)));
  }
}

async function* events(path, signal) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENT_MS);
  let [timer, unread] = [watch(), ""];
  try {
    const reply = await request(path, { signal: AbortSignal.any([signal, silence.signal]) });
    const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk; !(chunk = await reader.read()).done && !signal.aborted;) {
      clearTimeout(timer);
      timer = watch();
      const messages = (unread + chunk.value).split("\n\n");
      unread = messages.pop();
      for (const message of messages) {
        const [, name, data] = message.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
        if (name) yield [name, JSON.parse(data, withDates)];
      }
    }
  } finally {
    clearTimeout(timer);
    silence.abort();
  }
}

function withDates(key, value) {
  return TIMES.test(key) && typeof value === "string" ? new Date(value) : value;
}
