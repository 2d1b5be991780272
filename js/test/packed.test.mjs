// The package as a user gets it: packed, and installed in a fresh project.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { build, createServer } from "vite";
import { findSoftwareVulkan, openPage, PACKAGE } from "./harness.mjs";

const project = mkdtempSync(path.join(tmpdir(), "tenweft-"));
const write = (name, text) => writeFileSync(path.join(project, name), text);
const run = (program, args, options) => execFileSync(program, args, { cwd: project, encoding: "utf8", stdio: "pipe", ...options });

// The tarball, and the package's one dependency from this checkout, so that no registry is needed.
const pack = (folder) => run("npm", ["pack", "--silent", "--ignore-scripts", folder]).trim();
write("package.json", '{ "type": "module" }');
run("npm", ["install", "--offline", "--no-audit", pack(PACKAGE), pack(path.join(PACKAGE, "node_modules/@webgpu/types"))]);

const { page, url, close } = await openPage(project);
after(async () => {
  await close();
  rmSync(project, { recursive: true });
});

const INSTALLED = "/node_modules/tenweft/dist/index.js";
const ANSWER = "gpu 15,23";
const program = (from, report, options = "") => `
  import * as tw from "${from}";
  tw.init({ device: "gpu", ${options} }).then(async (context) => {
    const y = tw.tensor([[1, 2], [3, 4]]).matmul(tw.tensor([-6, 10])).add(1);
    return context.backend + " " + await y.read();
  }).catch(String).then(${report});`;
const SHOW = "(text) => { document.title = text; }";

async function titleAt(address) {
  await page.goto(address);
  await page.waitForFunction(() => document.title);
  return page.title();
}

write("index.html", '<script type="module" src="./main.js"></script>');
write("main.js", program("tenweft", SHOW));

const read = (...parts) => readFileSync(path.join(...parts), "utf8");
const installed = (name) => read(project, "node_modules/tenweft", name);

test("it has the C library's version, which `make version` copies", () => {
  const [, version] = read(PACKAGE, "../include/tenweft/core.h").match(/TNW_VERSION "(.+)"/);
  const lock = JSON.parse(read(PACKAGE, "package-lock.json"));
  for (const copy of [JSON.parse(installed("package.json")), lock, lock.packages[""]]) assert.equal(copy.version, version);
});

test("it carries the licence, and a README whose sample runs", () => {
  assert.equal(installed("LICENSE"), read(PACKAGE, "../LICENSE"));
  assert.match(installed("NOTICES.txt"), /musl/);
  write("readme.js", installed("README.md").match(/^```js\n([^]*?)^```/m)[1]);
  assert.equal(run(process.execPath, ["readme.js"], { timeout: 60_000 }).trim(), "8,11,16,23");
});

test("from a plain script tag", async () => {
  write("plain.html", `<script type="module">${program(INSTALLED, SHOW)}</script>`);
  assert.equal(await titleAt(`${url}/plain.html`), ANSWER);
});

test("in a Web Worker", async () => {
  write("worker.js", program(INSTALLED, "(text) => postMessage(text)"));
  write("worker.html", '<script>new Worker("worker.js", { type: "module" }).onmessage = (e) => { document.title = e.data; };</script>');
  assert.equal(await titleAt(`${url}/worker.html`), ANSWER);
});

test("built by Vite", async () => {
  await build({ root: project, base: "./", logLevel: "error" });
  assert.equal(await titleAt(`${url}/dist/`), ANSWER);
});

test("built by esbuild, set up as the guide says", async (t) => {
  const [, flags, alias] = read(PACKAGE, "../docs/guide/javascript.md").match(/`esbuild (.+?)`.*`(--alias.+?)`/);
  const esbuild = (...more) => run(path.join(PACKAGE, "node_modules/.bin/esbuild"), [...flags.split(" "), ...more]);
  esbuild();
  write("out/index.html", read(project, "index.html"));
  assert.equal(await titleAt(`${url}/out/`), ANSWER);
  const scope = path.join(project, "node_modules/@huggingface");
  symlinkSync(path.join(PACKAGE, "node_modules/@huggingface"), scope);
  t.after(() => unlinkSync(scope));
  esbuild(alias);
  assert.match(read(project, "out/main.js"), /class extends Blob/);
});

test("served by Vite, set up as the guide says", async (t) => {
  const settings = { optimizeDeps: { exclude: ["tenweft"] }, server: { host: "127.0.0.1", port: 0 } };
  const server = await createServer({ root: project, logLevel: "error", ...settings });
  t.after(() => server.close());
  await server.listen();
  assert.equal(await titleAt(server.resolvedUrls.local[0]), ANSWER);
});

test("in Node, with the webgpu package", () => {
  const report = "(text) => { console.log(text); process.exit(); }";
  write("node.js", `import { create } from "${import.meta.resolve("webgpu")}";${program("tenweft", report, "gpu: create([])")}`);
  const driver = findSoftwareVulkan();
  const env = { ...process.env, ...(driver && { VK_ICD_FILENAMES: driver }) };
  assert.equal(run(process.execPath, ["node.js"], { env, timeout: 60_000 }).trim(), ANSWER);
});

const TYPED = `
  import * as tw from "tenweft";
  const params = { w: tw.variable(tw.ones([2])) };
  const grads = tw.grad((p: { w: tw.Tensor }) => p.w.square().sum())(params);
  export const device: GPUDevice | undefined = grads.w.context.device;
  const values: Float32Array = await grads.w.read();
  export const ids: Int32Array = await grads.w.argmax().read();
  device?.queue.writeBuffer(await tw.toBuffer(grads.w), 0, await grads.w.read());
  export const total: number = (await grads.w.read()).reduce((a, b) => a + b, values[0]);
  await tw.toPixels(tw.fromPixels(new OffscreenCanvas(1, 1)), document.createElement("canvas"));
  // @ts-expect-error it is a Float32Array
  export const wrong: Int32Array = await grads.w.read("f32");
  // @ts-expect-error a device is not of the type any
  device?.absent();
  // @ts-expect-error a shape is a list
  grads.w.reshape("wide");`;

// From version 6, TypeScript has WebGPU's types itself.
for (const compiler of ["typescript", "typescript7"]) {
  test(`its types, which are checked too, suit a user's program under ${compiler}`, () => {
    write("typed.ts", TYPED);
    const flags = ["--noEmit", "--strict", "--target", "es2022", "--module", "nodenext"];
    run(process.execPath, [path.join(PACKAGE, "node_modules", compiler, "bin/tsc"), ...flags, "typed.ts"], { stdio: "inherit" });
  });
}
