// The levels of detail: their colours, and the ranges that show one of them alone.

const COLORS = ["#4f8ff7", "#f2c94c", "#b07cf0", "#45cfd6", "#f2994a"];

/** Null is the actors themselves. */
export const levelColor = (level) => (level === null ? "#3fbf7f" : COLORS[level % COLORS.length]);

/** Null, and then each level that an HLOD has, with its name. */
export function levelsOf(manifest) {
  const layers = new Map();
  manifest.hlods.forEach(({ level, layer }) => layers.set(level, (layers.get(level) ?? new Set()).add(layer)));
  return [[null, "Actors"], ...[...layers].map(([level, names]) => [level, [...names].join(", ")])];
}

/** The grids below `level` load nothing, and its own load from as far as any grid does. */
export function rangesToIsolate(level, manifest) {
  const levelOfCell = new Map(manifest.hlods.map((hlod) => [hlod.cell, hlod.level]));
  const furthest = Math.max(1, ...manifest.grids.map((grid) => grid.loading_range ?? 0));
  const rangeOf = (cell) => ((levelOfCell.get(cell.name) ?? -1) < (level ?? -1) ? 0 : furthest);
  return Object.fromEntries(manifest.cells.map((cell) => [manifest.grids[cell.grid].name, rangeOf(cell)]));
}
