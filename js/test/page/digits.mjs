// Training, and drawing.
import assert from "node:assert/strict";
import { test } from "node:test";

import { errorOf, focused, newPage, open, pageOn, PHONE, press, site } from "./visitor.mjs";

const guessed = (page) => page.locator("#guess", { hasText: /\d/ }).textContent();
const accuracy = async (page) => parseFloat(await page.textContent("#training .note"));

/** The points are in hundredths of the pad. */
async function classify(page, points) {
  await page.click("#clear");
  await page.locator("#pad").scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator("#pad").boundingBox();
  for (const [i, [across, down]] of points.entries()) {
    await page.mouse.move(x + (across * width) / 100, y + (down * width) / 100);
    if (i === 0) await page.mouse.down();
  }
  await page.mouse.up();
  return guessed(page);
}

test("trains to over 90%, and draws a falling curve with numbers on its axes", async () => {
  const page = await pageOn("gpu");
  assert.equal(await press(page, "#training"), "");
  assert.ok(await accuracy(page) > 90);
  const points = (await page.getAttribute("#curve polyline", "points")).split(" ");
  const depths = points.map((point) => Number(point.split(",")[1]));
  assert.ok(depths.at(-1) > depths[0] + 40);
  const [top, ...ticks] = await page.locator("#chart span").allTextContents();
  assert.deepEqual(ticks.slice(0, 3), [String(top / 2), "0", "0"]);
  assert.match(await page.getAttribute("#chart", "aria-label"), new RegExp(`from ${(top * (1 - depths[0] / 100)).toFixed(2)} to`));
});

test("classifies drawn digits, wherever they are on the pad", async () => {
  const page = await pageOn("gpu");
  const angles = Array.from({ length: 13 }, (_, i) => (i * Math.PI) / 6);
  assert.equal(await classify(page, angles.map((t) => [30 + 15 * Math.sin(t), 35 + 25 * Math.cos(t)])), "0");
  assert.equal(await classify(page, [[35, 15], [68, 15], [55, 50], [35, 50], [75, 50], [55, 50], [42, 85]]), "7");
  assert.equal(await classify(page, [[70, 20], [70, 80]]), "1");
  assert.equal(await classify(page, [[25, 20], [75, 20], [42, 85]]), "7");
  assert.equal(await classify(page, [[20, 30], [40, 27], [55, 26], [50, 50], [44, 75]]), "7");
  assert.equal(await classify(page, [[30, 28], [45, 15], [65, 22], [64, 42], [30, 82], [72, 80]]), "2");
});

test("by keyboard, training again drops the old guess and keeps the focus", async () => {
  const page = await pageOn("cpu");
  await page.press("#example", "Enter");
  await page.press("#training .primary", "Enter");
  assert.equal(await errorOf(page, "#training"), "");
  assert.ok(await accuracy(page) > 90);
  assert.equal(await guessed(page), "3");
  assert.equal(await focused(page), "Train");

  const held = new Promise((resolve) => site.faults.set("digits.npy", (_, response) => resolve(response)));
  await page.keyboard.press("Enter");
  const response = await held;
  assert.equal(await page.textContent("#guess"), "?");
  assert.equal(await page.getAttribute("#curve polyline", "points"), "");
  await page.keyboard.press("Tab");
  assert.equal(await focused(page), "Stop");
  await page.keyboard.press("Enter");
  response.writeHead(500).end();
  assert.equal(await errorOf(page, "#training"), "");
  assert.equal(await page.textContent("#training .note"), "Stopped.");
  assert.equal(await focused(page), "Train");
});

test("on a touch screen, the first tap after a quick stroke clears it", async (t) => {
  if ((await pageOn("cpu")).context().browser().browserType().name() !== "chromium") return t.skip("only Chromium's protocol can swipe");
  const page = await open(await newPage({ ...PHONE, hasTouch: true, isMobile: true }), "?cpu");
  const screen = await page.context().newCDPSession(page);
  const touch = (type, timestamp, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, timestamp, touchPoints });
  const hasInk = () => document.querySelector("#pad").getContext("2d").getImageData(0, 0, 400, 400).data.some(Boolean);
  await page.locator("#drawing").scrollIntoViewIfNeeded();
  const [pad, clear] = [await page.locator("#pad").boundingBox(), await page.locator("#clear").boundingBox()];
  const now = Date.now() / 1000;
  for (let i = 0; i < 6; i++) await touch(i ? "touchMove" : "touchStart", now + i / 100, { x: pad.x + 20 + 30 * i, y: pad.y + 40 });
  await touch("touchEnd", now + 0.055);
  assert.ok(await page.evaluate(hasInk));
  await touch("touchStart", now + 0.2, { x: clear.x + 20, y: clear.y + 20 });
  await touch("touchEnd", now + 0.25);
  await page.waitForFunction(`!(${hasInk})()`, undefined, { timeout: 20_000 });
  await page.close();
});
