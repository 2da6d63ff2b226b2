// The chosen unit's signals: one small chart for each, those in an alarm's evidence first.

import { byId, element, setText, words } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const GAP = 10; // a step this many times the usual one breaks the line

const number = (value) =>
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function chart(name, unit, values, times, usualStep, inEvidence) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  // A steady signal's noise must not fill the chart and pass for a swing.
  const height = Math.max(high - low, 0.02 * Math.abs(high)) || 1;
  const span = times.at(-1) - times[0] || 1;
  const steps = values.map((value, i) => {
    if (value === null) return "";
    const point = `${(100 * (times[i] - times[0])) / span} ${50 - (90 * (value - (low + high) / 2)) / height}`;
    const joined = i > 0 && values[i - 1] !== null && times[i] - times[i - 1] <= GAP * usualStep;
    return joined ? `L${point}` : `M${point}h0`;
  });
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", steps.join(""));
  const latest = values.at(-1);
  const range = known.length ? `${number(low)} to ${number(high)}` : "";
  return element(
    "figure",
    inEvidence ? "trend evidence" : "trend",
    element("figcaption", "", words(name)),
    element("b", "", latest === null ? "no reading" : `${number(latest)} ${unit}`),
    svg,
    element("small", "", range, inEvidence && element("b", "", " · evidence")),
  );
}

export function showTrends({ times, signals, units, latest, age }, evidence) {
  const steps = times.slice(1).map((time, i) => time - times[i]);
  const usualStep = steps.sort((a, b) => a - b)[steps.length >> 1];
  const ordered = [...signals].sort(([a], [b]) => evidence.has(b) - evidence.has(a));
  const unitOf = new Map(Object.entries(units ?? {}));
  byId("trends").replaceChildren(
    ...ordered.map(([name, values]) => chart(name, unitOf.get(name) ?? "", values, times, usualStep, evidence.has(name))),
  );
  let note = "No readings: this broker has no diagnosis messages from the unit.";
  if (times.length) {
    note = `${duration(times.at(-1) - times[0])} of data, up to ${latest}.`;
    if (age === null) note += " Nothing new has arrived yet.";
    else if (age > 15) note += ` Nothing new for ${duration(age)}.`;
  }
  setText(byId("trends-note"), note);
}
