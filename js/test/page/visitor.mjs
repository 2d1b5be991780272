// The page and a stand-in for the hub, both on localhost, and a visitor's ways to use them.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { after, afterEach } from "node:test";

import { buildSite } from "../../web/site/build.mjs";
import { respond } from "../../web/site/serve.mjs";
import { launch } from "../harness.mjs";

/** A test may put a handler in `faults` by a file's name, which then answers in its place. */
async function listen(answer) {
  const requests = [];
  const faults = new Map();
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    response.setHeader("Access-Control-Allow-Origin", "*");
    response.setHeader("Access-Control-Expose-Headers", "*");
    (faults.get(request.url.split("/").pop()) ?? answer)(request, response);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  after(() => server.close().closeAllConnections());
  afterEach(() => faults.clear());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, faults };
}

/** By a repository's owner, its files. */
export const repositories = new Map();

export const hub = await listen((request, response) => {
  const [, owner, path] = /^\/([^/]+)\/[^/]+\/resolve\/\w+(.*)/.exec(request.url);
  response.setHeader("ETag", '"1"');
  respond(new Map(Object.entries(repositories.get(owner))), { url: path }, response);
});
export const files = await buildSite(hub.url);
export const site = await listen((request, response) => respond(files, request, response));

const browser = await launch();
const uncaught = [];
after(() => browser.close());
afterEach(() => assert.deepEqual(uncaught.splice(0), []));

export const PHONE = { viewport: { width: 360, height: 640 } };

export async function newPage(options = { viewport: { width: 1200, height: 800 } }) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(120_000);
  page.on("pageerror", ({ name, message }) => {
    // Firefox logs this when a download is broken off on its way to the cache. No script throws it.
    if (name !== "Failed to read data from the ReadableStream") uncaught.push(`${name}: ${message}`);
  });
  return page;
}

export const idle = (page) => page.waitForFunction(() => !document.querySelector(".busy, main[inert]"));

export async function open(page, query) {
  await page.goto(`${site.url}/${query}`);
  await idle(page);
  return page;
}

const shared = new Map();

/** The page on "gpu" or "cpu", as earlier tests have left it. */
export async function pageOn(device) {
  if (!shared.has(device)) shared.set(device, await open(await newPage(), `?${device}`));
  await shared.get(device).bringToFront();
  return shared.get(device);
}

/** Waits for all jobs, and gives the errors that a panel then shows. */
export async function errorOf(page, panel) {
  await idle(page);
  return (await page.locator(`${panel} .error`).allTextContents()).join("");
}

export async function press(page, panel, button = ".primary") {
  await page.click(`${panel} ${button}`);
  return errorOf(page, panel);
}

/** `given` has each file's bytes by its name. */
export async function choose(page, panel, given) {
  await page.evaluate(giveFiles, [`${panel} .choose-files + input`, serialised(given)]);
  return errorOf(page, panel);
}

export async function drop(page, panel, given) {
  await page.evaluate(giveFiles, [panel, serialised(given)]);
  return errorOf(page, panel);
}

const serialised = (given) => Object.entries(given).map(([name, bytes]) => [name, [...bytes]]);

function giveFiles([selector, given]) {
  const target = document.querySelector(selector);
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of given) dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
  if (target.type === "file") target.files = dataTransfer.files;
  target.dispatchEvent(Object.assign(new Event(target.type === "file" ? "change" : "drop"), { dataTransfer }));
}

export const focused = (page) => page.evaluate(() => document.activeElement.textContent);

/** At a phone's width, nothing in the panel may reach past its edge, or be cut off by what holds it. */
export async function assertFitsPhone(page, panel) {
  const size = page.viewportSize();
  await page.setViewportSize(PHONE.viewport);
  const cut = await page.evaluate((panel) => [document.documentElement, ...document.querySelectorAll(`${panel}, ${panel} :is(div, table, td, th)`)]
    .filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.outerHTML.slice(0, 80)), panel);
  await page.setViewportSize(size);
  assert.deepEqual(cut, []);
}
