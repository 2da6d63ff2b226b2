// Talking to the dashboard's process.

import { byId, words } from "./dom.js";

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function call(path, patience, options = {}) {
  // Unlike the document's own address, this one holds no password, which fetch would refuse.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(patience), ...options });
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return response.json();
}

const DONE = { acknowledge: "acknowledged", reset: "reset", shelve: "shelved", unshelve: "unshelved" };
const subject = (unit, alarm) => (alarm ? `${words(alarm.name)} on ${unit}` : unit);
let hiding;

function answer(text, failed) {
  const note = byId("answer");
  Object.assign(note, { textContent: text, hidden: false, className: failed ? "failed" : "" });
  note.onclick = () => (note.hidden = true);
  clearTimeout(hiding);
  hiding = setTimeout(note.onclick, failed ? 30000 : 6000);
}

// The request names the occurrence on screen, so it cannot touch a later one that nobody has seen.
export async function operate(request, unit, alarm, seconds) {
  answer(`Asking the agent to ${request} ${subject(unit, alarm)}…`);
  const body = JSON.stringify({ request, unit, alarm: alarm?.name, occurrence: alarm?.occurrence, seconds });
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const reply = await call("operate", 30000, options).catch((error) => ({ reason: error.message }));
  if (reply.accepted) answer(`${subject(unit, alarm)}: ${reply.reason || DONE[request]}`);
  else answer(`Not ${DONE[request]}: ${reply.reason}`, true);
}

export function shelve(unit, alarm) {
  const dialog = byId("shelve");
  byId("shelve-title").textContent = `Shelve ${alarm ? "" : "all of "}${subject(unit, alarm)}`;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue && operate("shelve", unit, alarm, +byId("shelve-time").value);
  dialog.showModal();
}
