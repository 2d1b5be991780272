// A static server on localhost, and a headless browser with WebGPU on: Chromium, or the one that TENWEFT_BROWSER names.
import { existsSync, realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { machine } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { chromium, firefox } from "playwright-core";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));

const TYPES = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};
const BLANK = "<!doctype html><title>tenweft</title>";

/** Serves the files under `root`, and an empty page at /blank.html. */
export async function serve(root = PACKAGE) {
  const server = createServer(async (request, response) => {
    // URL drops "..", and the path is not decoded afterwards, so it stays under the root.
    const name = new URL(request.url, "http://localhost").pathname.replace(/\/$/, "/index.html");
    const body = name === "/blank.html" ? BLANK : await readFile(path.join(root, name)).catch(() => null);
    const type = TYPES[path.extname(name)] ?? "application/octet-stream";
    response.writeHead(body === null ? 404 : 200, { "content-type": type }).end(body);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** The program that `variable` names, else the first of `names` on PATH. */
function findProgram(variable, names) {
  const folders = process.env.PATH.split(path.delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const found = process.env[variable] ?? candidates.find((file) => existsSync(file));
  if (!found) throw new Error(`${names[0]} is not on PATH: install it, or set ${variable}`);
  return found;
}

export const findChromium = () => findProgram("TENWEFT_CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);

/** Chromium's software Vulkan driver, which lets Dawn run in Node without a GPU. */
export function findSoftwareVulkan() {
  const folder = path.dirname(realpathSync(findChromium()));
  const folders = [folder, path.join(folder, "../lib/chromium")];
  return folders.map((f) => path.join(f, "vk_swiftshader_icd.json")).find((f) => existsSync(f));
}

function launchChromium() {
  const args = ["--enable-unsafe-webgpu", "--disable-quic", "--disable-background-networking", "--js-flags=--expose-gc"];
  return chromium.launch({ executablePath: findChromium(), args });
}

/** Firefox brings no software driver, so it gets set-up's lavapipe, unless the caller names one. */
function launchFirefox() {
  const lavapipe = path.join(PACKAGE, `../.tools/lavapipe/share/vulkan/icd.d/lvp_icd.${machine()}.json`);
  return firefox.launch({
    channel: "moz-firefox", // The ordinary build. Playwright 1.65 and 1.66 send a command that Firefox 153 lacks.
    executablePath: findProgram("TENWEFT_FIREFOX", ["firefox-esr", "firefox"]),
    firefoxUserPrefs: { "dom.webgpu.enabled": true, "gfx.webgpu.ignore-blocklist": true, "dom.testing.testutils.enabled": true },
    env: { ...(existsSync(lavapipe) && { VK_DRIVER_FILES: lavapipe }), ...process.env },
  });
}

export const BROWSER = process.env.TENWEFT_BROWSER || "chromium";

export function launch(browser = BROWSER) {
  const start = { chromium: launchChromium, firefox: launchFirefox }[browser];
  if (!start) throw new Error(`TENWEFT_BROWSER must be chromium or firefox, not ${browser}`);
  return start();
}

/** An empty page on a server of `root`, where `import("/dist/index.js")` gives the package. */
export async function openPage(root = PACKAGE, name = BROWSER) {
  const browser = await launch(name);
  const server = await serve(root);
  const page = await browser.newPage();
  await page.goto(`${server.url}/blank.html`);
  const close = async () => {
    await browser.close();
    server.close();
  };
  return { browser, page, url: server.url, close };
}
