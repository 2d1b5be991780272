// The first screen, the manual, and a start that fails.
import assert from "node:assert/strict";
import { test } from "node:test";

import { files, hub, newPage, open, pageOn, PHONE, press, site } from "./visitor.mjs";

async function assertOnFirstScreen(page) {
  for (const part of ["#status", "#limits", "text=Read the manual"]) {
    const { y, height } = await page.locator(part).boundingBox();
    assert.ok(y >= 0 && y + height <= PHONE.viewport.height, part);
  }
}

test("shows the GPU and its limits at once, and downloads no model unasked", async () => {
  const page = await pageOn("gpu");
  assert.match(await page.textContent("#status"), /^WebGPU/);
  assert.match(await page.textContent("#limits"), /Largest buffer\d/);
  await page.setViewportSize(PHONE.viewport);
  await assertOnFirstScreen(page);
  await page.setViewportSize({ width: 1200, height: 800 });
  await assertOnFirstScreen(page);
  assert.deepEqual(hub.requests, []);
});

test("without WebGPU, says why it is on the CPU, and gives that one's limits", async () => {
  const page = await newPage(PHONE);
  await page.addInitScript(() => delete Navigator.prototype.gpu);
  await open(page, "");
  assert.match(await page.textContent("#device"), /On the CPU.*2 GiB.*no navigator.gpu/s);
  await assertOnFirstScreen(page);
  await page.goto(`${site.url}/?gpu`);
  await page.waitForSelector("#cause:has-text('no navigator.gpu')");
  await page.close();
});

test("names each control", async () => {
  const page = await pageOn("cpu");
  const nameless = await page.evaluate(() => [...document.querySelectorAll("button, a, input:not([hidden]), textarea, select, canvas, progress, [tabindex]")]
    .filter((part) => !part.getAttribute("aria-label") && !(part.matches("button, a") && part.textContent)).map((part) => part.outerHTML));
  assert.deepEqual(nameless, []);
});

test("links to the manual, whose own links lead on", () => {
  const pages = [...files].filter(([path]) => path.endsWith(".html"));
  assert.ok(pages.length > 10);
  for (const [path, html] of pages) {
    for (const [, target] of html.matchAll(/<\w+ [^>]*(?:href|src)="(?!\w+:)([^"]*)"/g)) {
      const { pathname, hash } = new URL(target, `${site.url}/${path}`);
      const linked = files.get(pathname.slice(1) || "index.html");
      assert.ok(linked && (!hash || linked.includes(`id="${hash.slice(1)}"`)), `${path}: ${target}`);
    }
  }
});

test("gives the cause of a failed start, and what to do", async () => {
  const page = await newPage();
  const start = files.get("tenweft.wasm").subarray(0, 1000);
  const cases = [
    ["tenweft.wasm", (_, response) => response.writeHead(404).end(), /answered 404 for tenweft.wasm.*publish all/s],
    ["tenweft.wasm", (_, response) => response.end("<!doctype html>"), /something else in place of tenweft.wasm.*publish all/s],
    ["tenweft.wasm", (_, response) => response.end(start), /tenweft.wasm is damaged.*Reload/s],
    ["tenweft.wasm", ({ socket }) => socket.destroy(), /could not be downloaded.*connection/s],
    ["index.js", (_, response) => response.writeHead(404, { "content-type": "text/javascript" }).end(), /script did not load.*reload/s],
  ];
  for (const [name, fault, message] of cases) {
    site.faults.clear();
    site.faults.set(name, fault);
    await page.goto(`${site.url}/?cpu`);
    await page.waitForSelector("#failure");
    assert.match(await page.textContent("#failure"), message);
  }
  await page.close();
});

for (const device of ["gpu", "cpu"]) {
  test(`runs the benchmarks on the ${device}`, async () => {
    const page = await pageOn(device);
    assert.equal(await press(page, "#benchmarks"), "");
    const rates = await page.locator("#bars b").allTextContents();
    assert.equal(rates.length, 5);
    for (const rate of rates) assert.match(rate, /^[\d.,]+ G(FLOP|B)\/s$/);
  });
}
