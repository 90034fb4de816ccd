// Joins the stream, the stage and the panels.

import { get, listen, pause, request } from "./api.js";
import { showDetails } from "./details.js";
import { byId, element, grouped, throttled } from "./dom.js";
import { levelColor, levelsOf, rangesToIsolate } from "./levels.js";
import { noteEvent, refreshPanels, showLost } from "./panels.js";
import { Stream } from "./stream.js";

const RETRY_MILLISECONDS = 1000;
let [manifest, choice, ranges, hasLooked] = [null, null, {}, false];

/** Without 3D, the map is of a source in the middle of the world, and nothing is fetched. */
function flatStage(advice) {
  let position = [0, 0, 0];
  document.body.classList.add("flat");
  document.querySelector("main").prepend(byId("map"));
  Object.assign(byId("no-3d"), { hidden: false, textContent: advice });
  const nothing = async () => ({});
  const overlook = ({ min, max }) => (position = min.map((least, axis) => (least + max[axis]) / 2));
  return { source: () => ({ position }), overlook, load: nothing, warmUp: nothing, show: nothing, free: nothing, outline: nothing, isFlat: true };
}

async function openStage() {
  const module = await import("./stage.js").catch(() => null);
  if (!module) return flatStage("This wpd was built without npm, so it has no 3D view. Install Node.js, then install wpd again.");
  const onDrawn = ({ triangles, draws }) => {
    const { rating } = stream.last;
    byId("cost").replaceChildren(`Showing ${grouped(triangles)} triangles in ${grouped(draws)} draws · streaming is `, element(`span.${rating}`, rating));
  };
  try {
    return new module.Stage(byId("view"), { onMove: () => stream.nudge(), onPick: choose, onDrawn });
  } catch {
    return flatStage("This browser gives no WebGL, so there is no 3D view.");
  }
}

function settings() {
  const boxes = [...byId("data-layers").querySelectorAll("input")];
  return { ranges, retry_ticks: 10, data_layers: Object.fromEntries(boxes.map((box) => [box.name, box.checked ? "active" : "unloaded"])) };
}

const stream = new Stream(null, settings, () => hasLooked);
const stage = (stream.stage = await openStage());

const refreshDetails = throttled(200, async () => stage.outline(await showDetails(choice, choose)));
const refreshStatus = throttled(200, () => refreshPanels(choose));

function choose(chosen) {
  choice = chosen;
  refreshDetails();
}

const refreshMap = throttled(150, async () => {
  const query = new URLSearchParams({ color: byId("map-color").value, size: stage.isFlat ? 440 : 170, whole: Boolean(stage.isFlat) });
  const text = await (await request(`streams/${stream.id}/map.svg?${query}`)).text();
  byId("map").replaceChildren(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
});

const refreshToolbar = throttled(3000, async () => {
  manifest = await get("manifest");
  const [levels, isolated, { data_layers }] = [levelsOf(manifest), byId("isolate").value, settings()];
  if (byId("isolate").length !== levels.length + 1) {
    byId("isolate").replaceChildren(new Option("as it streams", ""), ...levels.map(([level, name]) => new Option(`only ${name}`, level, false, `${level}` === isolated)));
  }
  const swatch = (level) => Object.assign(element("span.swatch"), { style: `background: ${levelColor(level)}` });
  byId("levels").replaceChildren(...levels.flatMap(([level, name]) => [swatch(level), name]));
  const box = (name) => Object.assign(element("input"), { type: "checkbox", name, checked: data_layers[name] !== "unloaded" });
  byId("data-layers").replaceChildren(...manifest.data_layers.map((name) => element("label", box(name), ` ${name} `)));
  lookAtTheWorld();
  isolate();
});

/** Once, as soon as there is anything to see. */
function lookAtTheWorld() {
  const streamed = manifest.cells.filter((cell) => cell.square && cell.content.length);
  const cells = streamed.length ? streamed : manifest.cells;
  if (hasLooked || !cells.length) return;
  const end = (name, pick) => [0, 1, 2].map((axis) => cells.map((cell) => cell.bounds[name][axis]).reduce((a, b) => pick(a, b)));
  stage.overlook({ min: end("min", Math.min), max: end("max", Math.max) }, manifest.grids[cells[0].grid].loading_range ?? Infinity);
  hasLooked = true;
}

function isolate() {
  const { value } = byId("isolate");
  ranges = value ? rangesToIsolate(JSON.parse(value), manifest) : {};
  stream.nudge();
}

async function forEver(work) {
  for (;;) await work().then(() => pause(RETRY_MILLISECONDS), () => pause(RETRY_MILLISECONDS));
}

byId("levels").hidden = true;
byId("tint").onchange = ({ target }) => stage.tint(!(byId("levels").hidden = !target.checked));
byId("isolate").onchange = isolate;
byId("data-layers").onchange = () => stream.nudge();
byId("map-color").onchange = refreshMap;
// Not on a click, since the map may be drawn anew between the press and the release.
byId("map").onpointerdown = ({ target }) => choose(target.closest("[data-cell]") && { cell: target.closest("[data-cell]").dataset.cell });
addEventListener("hashchange", () => location.reload());
// For tests, and for the browser's console.
window.wpd = { stream, stage, isReady: () => hasLooked && stream.isSettled };

forEver(() =>
  listen((event) => {
    noteEvent(event);
    stream.nudge();
  }),
);
forEver(async () => {
  const onTick = ({ hasChanged, isRevised }) => {
    showLost(null);
    if (hasChanged || isRevised) refreshMap();
    if (isRevised) [refreshStatus, refreshToolbar, refreshDetails].forEach((refresh) => refresh());
  };
  stream.last.revision = -1;
  await stream.run(onTick).catch(showLost);
});
