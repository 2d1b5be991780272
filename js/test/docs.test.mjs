// The samples of the manual. Those of a page run in order, as one module.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import { transform } from "esbuild";
import { ANSWER, folder } from "./checks/llm_files.mjs";
import { classifierFolder, embedderFolder } from "./checks/task_files.mjs";
import { whisperFolder } from "./checks/transcriber.mjs";
import { openPage, PACKAGE } from "./harness.mjs";

async function printedBy(code) {
  const lines = [];
  console.log = (...values) => lines.push(values.join(" "));
  // With a clock this fast, and bindings this small, the tuner and the profiler measure little.
  Object.defineProperty(globalThis.GPUSupportedLimits.prototype, "maxStorageBufferBindingSize", { value: 65536 });
  let now = 0;
  performance.now = () => (now += 200);
  const resolved = code.replace('"tenweft"', `"${location.origin}/js/dist/index.js"`);
  await import(URL.createObjectURL(new Blob([resolved], { type: "text/javascript" })));
  return lines;
}

/** `files` are served in place of those whose addresses end in their names. */
async function printedByPage(t, name, files = {}) {
  const root = path.dirname(PACKAGE);
  const manual = await readFile(path.join(root, "docs/guide", name), "utf8");
  const samples = [...manual.matchAll(/^```js\n([^]*?)^```/gm)].map(([, sample]) => sample);
  const { code } = await transform(samples.join("\n"), { target: "es2022" });
  const { page, close } = await openPage(root);
  t.after(close);
  for (const [file, bytes] of Object.entries(files)) await page.route(`**/${file}`, (route) => route.fulfill({ body: Buffer.from(bytes) }));
  return (await page.evaluate(printedBy, code)).join("\n");
}

test("the manual's samples run, and print what they should", async (t) => {
  assert.match(await printedByPage(t, "javascript.md"), /^[cg]pu 0\.1496\d*,3\.0064\d*\n9\.1666\d*\n[01]\.\d+\n21,43\nepoch 3 2 2,3$/);
});

test("so does the README's", async (t) => {
  const probabilities = (await printedByPage(t, "../../README.md")).split(",").map(Number);
  assert.equal(probabilities.length, 10);
  assert.ok(Math.abs(probabilities.reduce((a, b) => a + b) - 1) < 1e-5);
});

test("so do those for ONNX models", async (t) => {
  assert.equal(await printedByPage(t, "onnx.md"), "pixels batch,64\n1\n10");
});

test("and those for language models, with a tiny one at each address", async (t) => {
  assert.equal(await printedByPage(t, "language-models.md", folder()), [...ANSWER, "end 10"].join("\n"));
});

test("and those for tasks", async (t) => {
  const inside = (name, files) => Object.entries(files).map(([file, bytes]) => [`${name}/${file}`, bytes]);
  const files = Object.fromEntries([...inside("minilm", embedderFolder()), ...inside("resnet-50", classifierFolder()), ...inside("whisper", whisperFolder())]);
  assert.equal(await printedByPage(t, "tasks.md", files), "2\n3\n0");
});

test("the generated reference is current", async () => {
  const printed = execFileSync(process.execPath, [path.join(PACKAGE, "reference.mjs")], { encoding: "utf8" });
  assert.match(printed, /^- `where\(condition, a, b\)`: /m);
  assert.equal(printed, await readFile(path.join(PACKAGE, "../docs/reference/javascript.md"), "utf8"), "run `make docs`");
});
