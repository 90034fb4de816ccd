// The live view, served by a real daemon.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { inChromium, makeTown, readJson, world, wpd } from "./harness.js";

const TOWER = path.join(world, "__ExternalActors__/ClockTower.json");
const MARKUP = '<img src="x" id="injected">';

/** Playwright's own waiting evaluates text, which the page's policy forbids. */
async function until(page, holds, argument) {
  const deadline = Date.now() + 120_000;
  while (!(await page.evaluate(holds, argument))) {
    assert.ok(Date.now() < deadline, `never true: ${holds}`);
    await page.waitForTimeout(50);
  }
}

const settle = (page) => until(page, () => window.wpd?.isReady());
const shownLayers = (page) => page.evaluate(() => [...new Set(window.wpd.stage.shown().map(({ hlod }) => hlod?.split("_")[0] ?? "Actors"))].sort());

function picture() {
  const { stage } = window.wpd;
  const small = new OffscreenCanvas(120, 110).getContext("2d");
  stage.draw();
  small.drawImage(stage.renderer.domElement, 0, 0, 120, 110);
  return Array.from(small.getImageData(0, 0, 120, 110).data);
}

/** The share of the bytes that differ clearly. */
const changed = (a, b) => a.filter((byte, at) => Math.abs(byte - b[at]) > 24).length / a.length;

async function lookFrom(page, position) {
  await page.evaluate((from) => window.wpd.stage.lookFrom(from, [32, 15, 32]), position);
  await settle(page);
}

async function saveAndWatch(page, edit) {
  const before = await page.evaluate(picture);
  await page.evaluate(() => {
    const { stream, stage } = window.wpd;
    window.counts = new Set();
    clearInterval(window.timer);
    window.timer = setInterval(() => window.counts.add(stage.shown().length), 0);
    window.revision = stream.last.revision;
  });
  fs.writeFileSync(`${TOWER}.tmp`, JSON.stringify(edit(readJson(TOWER))));
  fs.renameSync(`${TOWER}.tmp`, TOWER);
  await until(page, () => window.wpd.stream.last.revision !== window.revision);
  wpd("rebuild");
  await page.evaluate(() => window.wpd.stream.nudge());
  await settle(page);
  assert.equal(await page.evaluate(() => window.counts.size), 1, "nothing went missing or doubled meanwhile, and the page did not reload");
  return changed(before, await page.evaluate(picture));
}

async function flyAndSave(page) {
  await settle(page);
  await lookFrom(page, [-20, 45, -25]);
  assert.ok((await shownLayers(page)).includes("Actors"));
  assert.ok((await saveAndWatch(page, (actor) => ({ ...actor, label: MARKUP }))) === 0);
  const widen = (scale) => (actor) => ({ ...actor, transform: { ...actor.transform, scale } });
  assert.ok((await saveAndWatch(page, widen([2.5, 1, 2.5]))) > 0.01);
  await lookFrom(page, [-110, 70, -120]);
  // The landscape and the car lie in the next cell, which is beyond Near's range from here.
  assert.deepEqual(await shownLayers(page), ["Mid", "Near"]);
  assert.ok((await saveAndWatch(page, widen([1, 1, 1]))) > 0.002);

  await page.locator("#view").click();
  await page.locator("#details").getByText("Last rebuilt because").waitFor();
  const details = await page.locator("#details").innerText();
  assert.ok(details.includes("Near/MainGrid_L0_X0_Y0") && details.includes(`${MARKUP} transform`), details);
  assert.equal(await page.locator("#injected").count(), 0);
  assert.match(await page.locator("aside").innerText(), /all fresh[^]*Far\/HLOD_1_L0_X0_Y0[^]*MainGrid:HLOD_0[^]*Triangles/);

  const plain = await page.evaluate(picture);
  await page.locator("#tint").check();
  assert.ok(changed(plain, await page.evaluate(picture)) > 0.02);
  for (const name of ["Far", "Actors"]) {
    await page.locator("#isolate").selectOption({ label: `only ${name}` });
    await settle(page);
    assert.deepEqual(await shownLayers(page), [name]);
  }
}

async function useTheMapAlone(page) {
  await page.getByText("built without npm").waitFor();
  await page.locator('#map [data-cell="MainGrid_L0_X1_Y1"]').click();
  await page.locator("#details").getByText("Near/MainGrid_L0_X1_Y1").waitFor();
  await page.getByText("all fresh").waitFor();
}

test("the live view", async (context) => {
  makeTown();
  const { url } = wpd("view");
  try {
    wpd("rebuild");
    await context.test("shows a save without a reload or a gap, and says why", () => inChromium(url, flyAndSave));
    const withoutThree = (page) => page.route("**/three/**", (route) => route.fulfill({ status: 401 }));
    await context.test("has the map and the status without three.js", () => inChromium(url, useTheMapAlone, withoutThree));
  } finally {
    wpd("daemon", "stop");
  }
});
