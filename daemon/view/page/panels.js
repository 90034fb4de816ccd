// The side panel: status, problems, the build queue and statistics.

import { get } from "./api.js";
import { byId, clickable, element, firstOf, grouped } from "./dom.js";

const MAX_ROWS = 4;
/** The latest first. */
const baked = [];

export function noteEvent(event) {
  if (event.event === "built") baked.unshift(event);
  baked.splice(MAX_ROWS);
}

function setState(text, look) {
  Object.assign(byId("state"), { textContent: text, className: `pill ${look}` });
}

export function showLost(error) {
  const message = error?.status === 401 ? "This address lacks the daemon's token." : "The daemon does not answer.";
  Object.assign(byId("notice"), { hidden: !error, textContent: `${message} Run “wpd view” for the current address.` });
  if (error) setState("disconnected", "failed");
}

export async function refreshPanels(onChoose) {
  const [status, queue] = await Promise.all([get("status"), get("queue")]);
  const errors = status.problems.filter((problem) => problem.severity === "error").length;
  document.title = `${status.world} · wpd`;
  byId("world").textContent = status.world;
  setState(...(status.stale ? [`baking ${status.stale}`, "stale"] : errors ? ["has errors", "error"] : ["all fresh", "fresh"]));
  const counts = ["fresh", "stale", "blocked", "failed"].filter((state) => status[state]).map((state) => `${grouped(status[state])} ${state}`);
  byId("summary").replaceChildren(element("span.faint", `${grouped(status.actors)} actors · HLODs: ${counts.join(", ") || "none"}`));

  const problem = ({ severity, label, path, message }) => element("p", element(`span.${severity}`, label ?? path), ` ${message}`);
  byId("problems").hidden = status.problems.length === 0;
  byId("problems").replaceChildren(element("h2", "Problems"), ...firstOf(status.problems, 2 * MAX_ROWS, problem));

  const row = ({ name, label }, note) => element("p.row", clickable(element("span.clipped", label), () => onChoose({ hlod: name })), note);
  const waiting = queue.hlods.toSorted((a, b) => (b.state === "building") - (a.state === "building"));
  const done = (event) => row(event, element("span.fresh", event.cached ? "restored" : `baked in ${Math.round(event.seconds * 1000)} ms`));
  const rows = [...firstOf(waiting, MAX_ROWS, (hlod) => row(hlod, element(`span.${hlod.state}`, hlod.state))), ...baked.map(done)];
  byId("queue").replaceChildren(element("h2", "Build queue"), ...(rows.length ? rows : [element("p.faint", "Nothing to bake. Save an actor.")]));
  if (!status.stale) showStats(await get("stats"));
}

function showStats({ layers }) {
  const short = (number) => number.toLocaleString("en", { notation: "compact" });
  const pair = ({ source, proxy }, measure) => `${short(source[measure])} → ${short(proxy[measure])}`;
  const row = (name, cells) => element(name, cells.map((cell) => element("td", cell)));
  const rows = layers.map((layer) => row("tr", [layer.layer, grouped(layer.hlods), pair(layer, "triangles"), pair(layer, "draw_calls")]));
  byId("stats").replaceChildren(element("h2", "Source → proxy"), element("table", row("tr.faint", ["Layer", "HLODs", "Triangles", "Draws"]), rows));
}
