// Keeps the fleet's state, and puts what needs an operator first.

import { agentCard, alarmCard, badge, isLive, unitTile } from "./cards.js";
import { button, byId, count, element, list, setText, words } from "./dom.js";
import { call, operate, pause, shelve } from "./server.js";
import { showTrends } from "./trends.js";

const SEVERITIES = ["critical", "major", "minor", "warning"];
const PATIENCE = 6000; // ms; the server answers at least every 2 s
const ALARMS_A_PAGE = 20;

const units = new Map();
let state = { epoch: "", version: 0, failure: null, unreadable: [], agents: [] };
let unreachable = null; // since when the server has not answered
let chosen = new URLSearchParams(location.hash.slice(1)).get("unit");
let shown = null; // the chosen unit or, with none chosen, the worst
let alarmsShown = ALARMS_A_PAGE;

const showAlarms = list(byId("alarms"), (item) => alarmCard(item, select));
const showUnits = list(byId("units"), (item) => unitTile(item, select));
const showAgents = list(byId("agents"), agentCard);
const showContact = list(byId("contact"), (text) => element("p", "", `✕ ${text}`));
const showSummary = list(byId("summary"), ([severity, text]) =>
  severity ? badge(severity, text) : element("span", "", text),
);
const showUnitActions = list(byId("unit-actions"), ({ key, shelved }) =>
  shelved
    ? button("", () => operate("unshelve", key), `Shelved until ${shelved}: unshelve`)
    : button("", () => shelve(key), "Shelve unit…"),
);

const byName = new Intl.Collator("en", { numeric: true }).compare;
// Acknowledging leaves an alarm's rank alone, so the next one does not slide under the finger.
const rank = (alarm) => SEVERITIES.indexOf(alarm.severity) + (isLive(alarm) ? 0 : alarm.state === "returned" ? 10 : 20);

function select(key) {
  chosen = key;
  history.replaceState(null, "", `#${new URLSearchParams({ unit: key })}`);
  render();
  refreshTrends().then(() => byId("trends-title").scrollIntoView({ block: "nearest" }));
}

function describe(unit, online) {
  const lost = !online.has(unit.agent);
  const worst = unit.alarms[0];
  const severity = worst && isLive(worst) ? worst.severity : null;
  let text = words(unit.diagnosis ?? "no alarm");
  if (severity) text = words(worst.name) + (unit.alarms.length > 1 ? ` +${unit.alarms.length - 1}` : "");
  else if (lost) text = "state unknown";
  else if (worst) text = `${worst.state === "shelved" ? "shelved" : "ended"}: ${words(worst.name)}`;
  else if (unit.shelved) text = `shelved: ${text}`;
  const order = Math.min(worst ? rank(worst) : 30, lost ? 5 : 30, unit.shelved ? 25 : 30);
  return { unit, order, tile: { key: unit.key, text, severity, lost, source: unit.source ?? worst?.source } };
}

function warnings(rows) {
  const stale = "What you see is out of date.";
  if (unreachable) return [`NO CONTACT with the dashboard since ${unreachable}. ${stale}`];
  if (state.failure) return [`NO CONTACT with the broker (${state.failure}). ${stale}`];
  const texts = state.unreadable.map((text) => `Unreadable message on ${text}`);
  const lost = rows.filter((row) => row.tile.lost);
  // A central broker may know an agent and none of its units.
  const missed = state.agents.filter(({ contact, status }) => contact !== "online" && (contact !== "stopped" || status.units));
  const agents = [...new Set([...missed.map(({ name }) => name), ...lost.map(({ unit }) => unit.agent || "unknown")])].sort();
  if (agents.length) {
    const names = agents.slice(0, 3).join(", ") + (agents.length > 3 ? ` and ${agents.length - 3} more` : "");
    texts.unshift(`NO CONTACT with agent ${names}: ${lost.length ? count(lost.length, "unit") : "its units"} may be unwatched.`);
  } else if (!state.agents.some((agent) => agent.contact === "online")) {
    texts.unshift("NO CONTACT with any agent: nothing is being watched.");
  }
  return texts;
}

function render() {
  const blind = Boolean(unreachable || state.failure);
  const agents = state.agents.map((agent) => (blind ? { ...agent, contact: null } : agent));
  const online = new Set(agents.filter((agent) => agent.contact === "online").map((agent) => agent.name));
  const rows = [...units.values()].map((unit) => describe(unit, online));
  rows.sort((a, b) => a.order - b.order || byName(a.unit.key, b.unit.key));
  const alarms = rows.flatMap(({ unit, tile }) => unit.alarms.map((alarm) => ({ unit: unit.key, alarm, lost: tile.lost })));
  alarms.sort((a, b) => rank(a.alarm) - rank(b.alarm));

  const texts = warnings(rows);
  showContact(texts);
  document.body.classList.toggle("blind", blind);
  renderSummary(alarms.map(({ alarm }) => alarm), agents, texts.length > 0);
  const well = (agent) => agent.contact === "online" && !agent.status.problems.length;
  showAgents(agents.sort((a, b) => well(a) - well(b)));

  const wanted = words(byId("filter").value.trim().toLowerCase());
  const matches = (...names) => words(names.join(" ").toLowerCase()).includes(wanted);
  const foundAlarms = alarms.filter(({ unit, alarm }) => matches(unit, alarm.name));
  const found = rows.filter(({ unit, tile }) => matches(unit.key, tile.text, ...unit.alarms.map((alarm) => alarm.name)));
  showAlarms(foundAlarms.slice(0, alarmsShown));
  byId("more").hidden = foundAlarms.length <= alarmsShown;
  setText(byId("more"), `Show more (${foundAlarms.length - alarmsShown} left)`);
  const hidden = alarms.length - foundAlarms.length;
  const none = alarms.length ? "" : texts.length ? "None known." : "None.";
  setText(byId("no-alarms"), hidden ? `The search hides ${count(hidden, "alarm")}.` : none);

  const before = shown;
  shown = units.has(chosen) ? chosen : (found[0]?.unit.key ?? null);
  showUnits(found.map(({ tile }) => ({ ...tile, selected: tile.key === shown })));
  byId("trends-panel").hidden = shown === null;
  showUnitActions(shown === null ? [] : [{ key: shown, shelved: units.get(shown).shelved }]);
  if (shown !== before) {
    setText(byId("trends-title"), `Trends of ${shown}`);
    byId("trends").replaceChildren();
    refreshTrends();
  }
}

function renderSummary(alarms, agents, warned) {
  const live = alarms.filter(isLive);
  const unseen = alarms.filter(({ state }) => state === "unacknowledged" || state === "returned").length;
  const problems = agents.reduce((sum, agent) => sum + agent.status.problems.length, 0);
  const parts = SEVERITIES.map((severity) => [severity, live.filter((alarm) => alarm.severity === severity).length])
    .filter(([, n]) => n)
    .map(([severity, n]) => [severity, `${n} ${severity}`]);
  if (problems) parts.push(["minor", count(problems, "agent problem")]);
  if (unseen) parts.push([null, `${unseen} unacknowledged`]);
  showSummary([...parts, [null, count(units.size, "unit")]]);
  document.title = `${warned ? "✕ " : ""}${live.length ? `(${live.length}) ` : ""}fcwatch`;
}

async function refreshTrends() {
  const key = shown;
  if (key === null || document.hidden) return;
  // A failure here is not reported: the state's own requests fail too, and raise the banner.
  const trend = await call(`trend?${new URLSearchParams({ unit: key })}`, PATIENCE).catch(() => null);
  if (!trend || key !== shown) return;
  showTrends(trend, new Set(units.get(key).alarms.flatMap((alarm) => alarm.evidence.map(([name]) => name))));
}

async function followState() {
  for (;;) {
    try {
      const news = await call(`state?epoch=${state.epoch}&since=${state.version}`, PATIENCE);
      if (news.epoch !== state.epoch) units.clear();
      for (const unit of news.units) {
        unit.alarms.sort((a, b) => rank(a) - rank(b));
        units.set(unit.key, unit);
      }
      [state, unreachable] = [news, null];
      render();
    } catch {
      unreachable ??= new Date().toLocaleTimeString();
      render();
    }
    await pause(unreachable ? 1000 : 150);
  }
}

byId("contact").replaceChildren();
byId("filter").oninput = render;
byId("more").onclick = () => {
  alarmsShown += 5 * ALARMS_A_PAGE;
  render();
};
setInterval(refreshTrends, 2000);
followState();
