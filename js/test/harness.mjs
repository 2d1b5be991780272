// A static server on localhost, and headless Chromium with WebGPU on.
import { existsSync, realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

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

/** The browser that TENWEFT_CHROMIUM names, else the first on PATH. */
export function findChromium() {
  const folders = process.env.PATH.split(path.delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  const found = process.env.TENWEFT_CHROMIUM ?? candidates.find((file) => existsSync(file));
  if (!found) throw new Error("Chromium is not on PATH: install it, or set TENWEFT_CHROMIUM");
  return found;
}

/** Chromium's software Vulkan driver, which lets Dawn run in Node without a GPU. */
export function findSoftwareVulkan() {
  const folder = path.dirname(realpathSync(findChromium()));
  const folders = [folder, path.join(folder, "../lib/chromium")];
  return folders.map((f) => path.join(f, "vk_swiftshader_icd.json")).find((f) => existsSync(f));
}

export function launch() {
  const args = ["--enable-unsafe-webgpu", "--disable-quic", "--disable-background-networking", "--js-flags=--expose-gc"];
  return chromium.launch({ executablePath: findChromium(), args });
}

/** An empty page on a server of `root`, where `import("/dist/index.js")` gives the package. */
export async function openPage(root = PACKAGE) {
  const browser = await launch();
  const server = await serve(root);
  const page = await browser.newPage();
  await page.goto(`${server.url}/blank.html`);
  const close = async () => {
    await browser.close();
    server.close();
  };
  return { browser, page, url: server.url, close };
}
