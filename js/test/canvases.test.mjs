// WebGPU canvases, which need a Chromium that draws its pages with the software GPU too.
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { canvases } from "./checks/pixels.mjs";
import { findChromium, serve } from "./harness.mjs";
import { runInPage } from "./run_checks.mjs";

const args = ["--enable-unsafe-webgpu", "--disable-background-networking", "--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-angle=swiftshader"];
const browser = await chromium.launch({ executablePath: findChromium(), args });
const server = await serve();
after(() => browser.close().finally(server.close));
const page = await browser.newPage();
await page.goto(`${server.url}/blank.html`);

for (const name of Object.keys(canvases)) test(name, { timeout: 120_000 }, () => page.evaluate(runInPage, [name, { device: "gpu" }]));
