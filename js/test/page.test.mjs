// The page, used as a visitor would use it.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { servePage } from "../web/serve.mjs";
import { launch } from "./harness.mjs";

let browser, page, site;
const uncaught = [];

before(async () => {
  [browser, site] = await Promise.all([launch(), servePage(0)]);
  page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  page.on("pageerror", (error) => uncaught.push(error.message));
  await page.goto(`${site.url}?gpu`);
});

after(async () => {
  await browser?.close();
  site?.server.close();
});

/** Presses a panel's button, waits for its job, and gives the panel's error message. */
async function press(panel) {
  await page.click(`${panel} .primary`);
  await page.waitForSelector(`${panel} .primary:enabled`, { timeout: 120_000 });
  return page.textContent(`${panel} .error`);
}

async function inspect(expression) {
  await page.fill("#expression", expression);
  return press("#inspector");
}

/** The points are in hundredths of the pad. */
async function classify(points) {
  await page.click("#clear");
  await page.waitForSelector("#guess:text-is('?')");
  const { x, y, width } = await page.locator("#pad").boundingBox();
  for (const [i, [across, down]] of points.entries()) {
    await page.mouse.move(x + (across * width) / 100, y + (down * width) / 100);
    if (i === 0) await page.mouse.down();
  }
  await page.mouse.up();
  return page.locator("#guess", { hasText: /\d/ }).textContent();
}

test("shows the adapter and its limits", async () => {
  await page.waitForSelector("#adapter dd");
  assert.match(await page.textContent("#status"), /^WebGPU/);
  assert.match(await page.textContent("#adapter"), /Largest buffer\d/);
});

test("trains to over 90% and draws a falling curve", async () => {
  assert.equal(await press("#training"), "");
  assert.ok(parseFloat(await page.textContent("#accuracy")) > 90);
  const points = (await page.getAttribute("#curve polyline", "points")).split(" ");
  const depths = points.map((point) => Number(point.split(",")[1]));
  assert.ok(depths.at(-1) > depths[0] + 40);
});

test("classifies drawn digits, wherever they are on the pad", async () => {
  const angles = Array.from({ length: 13 }, (_, i) => (i * Math.PI) / 6);
  assert.equal(await classify(angles.map((t) => [30 + 15 * Math.sin(t), 35 + 25 * Math.cos(t)])), "0");
  assert.equal(await classify([[35, 15], [68, 15], [55, 50], [35, 50], [75, 50], [55, 50], [42, 85]]), "7");
  assert.equal(await classify([[70, 20], [70, 80]]), "1");
  assert.equal(await classify([[25, 20], [75, 20], [42, 85]]), "7");
  assert.equal(await classify([[20, 30], [40, 27], [55, 26], [50, 50], [44, 75]]), "7");
  assert.equal(await classify([[30, 28], [45, 15], [65, 22], [64, 42], [30, 82], [72, 80]]), "2");
});

test("runs the benchmarks", async () => {
  assert.equal(await press("#benchmarks"), "");
  const rates = await page.locator("#bars b").allTextContents();
  assert.equal(rates.length, 5);
  for (const rate of rates) assert.match(rate, /^[\d.,]+ G(FLOP|B)\/s$/);
});

test("shows the WGSL and the profile of an expression", async () => {
  assert.equal(await inspect("sum(exp(a) * v, axis=1)"), "");
  assert.match(await page.textContent("#result"), /\[256\]/);
  assert.match(await page.textContent("#wgsl"), /@compute/);
  assert.match(await page.textContent("#profile"), /exp/);
});

test("follows Python's precedence", async () => {
  assert.equal(await inspect("-2 ** 2 + 20 - 3 - 2 * 12 / 4 / 2"), "");
  assert.match(await page.textContent("#result"), /\n10$/);
});

test("explains a bad expression", async () => {
  assert.match(await inspect("a + (b"), /column 7: expected ',' or '\)', but the expression ends/);
  assert.match(await inspect("constructor(a)"), /unknown function 'constructor'/);
  assert.match(await inspect("a + w"), /256/);
});

test("keeps typed markup as text", async () => {
  assert.match(await inspect("<img src=x onerror=document.title=1>"), /column 1: expected a value, not '<'/);
  assert.equal(await page.locator("img").count(), 0);
  // This is both a tag and a valid expression, so it gets as far as being echoed.
  assert.equal(await inspect("(a <b) > a"), "");
  assert.match(await page.textContent("#result"), /^\(a <b\) > a/);
  assert.equal(await page.locator("#result *").count(), 0);
});

test("fits a phone", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("works on the CPU without WebGPU, and says why", async () => {
  await page.addInitScript(() => delete Navigator.prototype.gpu);
  await page.goto(site.url);
  await page.waitForSelector("#status:has-text('On the CPU: no navigator.gpu')");
  assert.equal(await press("#training"), "");
  assert.ok(parseFloat(await page.textContent("#accuracy")) > 90);
  assert.equal(await press("#benchmarks"), "");
  assert.equal(await inspect("2 + 3"), "");
  assert.match(await page.textContent("#result"), /\n5$/);
});

test("throws nothing uncaught", () => assert.deepEqual(uncaught, []));
