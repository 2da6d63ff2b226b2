// An alarm, a unit and an agent as the page draws them. Each colour comes with a shape and a word.

import { button, count, element, words } from "./dom.js";
import { operate, shelve } from "./server.js";

const MARKS = { critical: "■", major: "▲", minor: "◆", warning: "●" };
const STATES = {
  unacknowledged: "Unacknowledged",
  acknowledged: "Acknowledged",
  returned: "Ended, unacknowledged",
  latched: "Ended, latched until reset",
  shelved: "Shelved",
};
const CONTACTS = { online: "online", stopped: "✕ stopped", offline: "✕ lost", silent: "✕ lost: no status" };

export const isLive = (alarm) => alarm.state !== "returned" && alarm.state !== "shelved";
export const badge = (severity, text = severity) =>
  element("span", `badge ${severity}`, `${MARKS[severity]} ${text}`);
const sourceTag = (source) => source && source !== "live" && element("span", "tag", source);

// The action's type leads, in bold, unless the text already opens with it: "Reduce the load" for reduce_load.
function advice({ type, text }) {
  const name = words(type);
  const lead = [name, name.replace(" ", " the ")].find((opening) => text.toLowerCase().startsWith(opening));
  if (!lead) return element("p", "action", element("b", "", `${name}. `), text);
  return element("p", "action", element("b", "", text.slice(0, lead.length)), text.slice(lead.length));
}

export function alarmCard({ unit, alarm, lost }, select) {
  const ask = (label, request) => button("", () => operate(request, unit, alarm), label);
  const unseen = alarm.state === "unacknowledged" || alarm.state === "returned";
  const state = STATES[alarm.state] + (alarm.shelved ? ` until ${alarm.shelved}` : "");
  return element(
    "article",
    `alarm ${alarm.state} ${isLive(alarm) ? alarm.severity : "muted"}`,
    element(
      "div",
      "line",
      badge(alarm.severity),
      element("h3", "", words(alarm.name)),
      button("link", () => select(unit), unit),
      sourceTag(alarm.source),
      lost && element("span", "tag lost", "✕ no contact: last known"),
    ),
    advice(alarm.action),
    element("ul", "", ...alarm.evidence.map(([, text]) => element("li", "", text))),
    alarm.command && element("p", "command", alarm.command),
    element(
      "div",
      "line foot",
      element(
        "span",
        "quiet",
        element("b", "state", state),
        ` · raised ${alarm.raised}`,
        isLive(alarm) && alarm.state !== "latched" && ` · confidence ${Math.round(100 * alarm.confidence)}%`,
      ),
      element(
        "span",
        "buttons",
        unseen && ask("Acknowledge", "acknowledge"),
        alarm.latches && alarm.state !== "unacknowledged" && ask("Reset", "reset"),
        !alarm.latches && alarm.state !== "shelved" && button("", () => shelve(unit, alarm), "Shelve…"),
        alarm.state === "shelved" && ask("Unshelve", "unshelve"),
      ),
    ),
  );
}

export function unitTile({ key, text, severity, lost, source, selected }, select) {
  const tile = button(
    `unit ${severity ?? ""} ${lost ? "lost" : ""}`,
    () => select(key),
    element("b", "", key),
    element("span", "", severity ? `${MARKS[severity]} ${text}` : text),
    element("small", "", [lost && "✕ no contact", severity, source !== "live" && source].filter(Boolean).join(" · ")),
  );
  tile.title = `${key}: ${text}`;
  tile.setAttribute("aria-pressed", selected);
  return tile;
}

export function agentCard({ name, contact, status }) {
  const figures = [
    count(status.units, "unit"),
    count(status.samples, "sample"),
    `${status.rejected.toLocaleString("en")} rejected`,
    `lag ${status.lag.toFixed(1)} s`,
  ];
  if (status.outbox) figures.push(`${status.outbox} undelivered`);
  return element(
    "div",
    "agent",
    element(
      "div",
      "line",
      element("b", "", name),
      element("span", contact === "online" ? "tag" : "tag lost", CONTACTS[contact] ?? "✕ unknown"),
      contact === "online" && element("span", "quiet", figures.join(" · ")),
    ),
    ...status.problems.map((problem) => element("p", "problem", badge("minor", "problem"), ` ${problem}`)),
  );
}
