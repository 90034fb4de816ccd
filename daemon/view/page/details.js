// What a cell or an HLOD stands for, and why it was last rebuilt.

import { get } from "./api.js";
import { byId, clickable, element, firstOf, grouped } from "./dom.js";

const MAX_HLODS = 4;
const WITHOUT_SUBJECT = { new: "It is new", forced: "It was forced", artifact: "Its artifact was lost or outdated" };

function describe(hlod, onChoose) {
  const { cost, tree } = hlod;
  const costs = cost && `${grouped(cost.triangles)} of ${grouped(cost.source_triangles)} triangles · ${cost.draw_calls} draws`;
  const cause = ({ subject, field }) => element("p", subject && `${subject} `, element("span.faint", WITHOUT_SUBJECT[field] ?? field.replaceAll("_", " ")));
  const link = (label) => clickable(element("p", label), () => onChoose({ hlod: label }));
  const counts = new Map();
  tree.actors.forEach((label) => counts.set(label, (counts.get(label) ?? 0) + 1));
  const actors = [...counts].map(([label, count]) => (count > 1 ? `${label} ×${count}` : label));
  return [
    element("h3.row", hlod.label, element(`span.${hlod.state}`, hlod.state)),
    element("p.faint", `${hlod.builder}, seen from ${hlod.min_visible_distance} m`),
    element("p.faint", costs ?? "Not baked yet"),
    ...hlod.problems.map(({ severity, path, message }) => element(`p.${severity}`, `${path}: ${message}`)),
    element("h3", hlod.pending_changes.length ? "Will rebuild because" : "Last rebuilt because"),
    ...firstOf(hlod.causes, 5, cause),
    element("h3", `Sources (${tree.actors.length + tree.children.length})`),
    ...tree.children.map((child) => link(child.label)),
    element("p", actors.slice(0, 200).join(", "), actors.length > 200 && ", …"),
    ...(hlod.parent_label ? [element("h3", "Parent"), link(hlod.parent_label)] : []),
  ];
}

/** `choice` has an HLOD's name or label, or else a cell's name; null closes it. Returns its bounds. */
export async function showDetails(choice, onChoose) {
  const { cells, hlods } = choice ? await get("manifest") : { cells: [], hlods: [] };
  const isChosen = (hlod) =>
    choice.hlod ? [hlod.name, hlod.label].includes(choice.hlod) : hlod.cell === choice.cell || (hlod.level === 0 && hlod.source_cell === choice.cell);
  const chosen = hlods.filter(isChosen);
  const subject = choice?.hlod ? chosen[0] : cells.find((cell) => cell.name === choice.cell);
  byId("details").hidden = !subject;
  if (!subject) return null;
  const explained = await Promise.all(chosen.slice(0, MAX_HLODS).map(({ name }) => get(`explain?subject=${encodeURIComponent(name)}`)));
  byId("details").replaceChildren(
    element("h2", subject.source_cell ?? subject.name, clickable(element("button", "Close"), () => onChoose(null))),
    ...explained.flatMap((it) => it.hlods).flatMap((hlod) => describe(hlod, onChoose)),
    ...chosen.slice(MAX_HLODS).map(({ label }) => clickable(element("p", label), () => onChoose({ hlod: label }))),
    ...(chosen.length ? [] : [element("p.faint", "No HLOD stands for this cell.")]),
  );
  return subject.bounds;
}
