// The samples of docs/javascript.md, run in order as one module.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { transform } from "esbuild";
import { openPage } from "./harness.mjs";

async function printedBy(code) {
  const lines = [];
  console.log = (...values) => lines.push(values.join(" "));
  // With a clock this fast, and bindings this small, the tuner and the profiler measure little.
  Object.defineProperty(globalThis.GPUSupportedLimits.prototype, "maxStorageBufferBindingSize", { value: 65536 });
  let now = 0;
  performance.now = () => (now += 200);
  const resolved = code.replace('"tenweft"', `"${location.origin}/dist/index.js"`);
  await import(URL.createObjectURL(new Blob([resolved], { type: "text/javascript" })));
  return lines;
}

test("the manual's samples run, and print what they should", async (t) => {
  const manual = await readFile(new URL("../../docs/javascript.md", import.meta.url), "utf8");
  const samples = [...manual.matchAll(/^```\w*\n([^]*?)^```/gm)].map(([, sample]) => sample);
  const { code } = await transform(samples.join("\n"), { target: "es2022" });
  const { page, close } = await openPage();
  t.after(close);
  const printed = (await page.evaluate(printedBy, code)).join("\n");
  assert.match(printed, /^[cg]pu 0\.1496\d*,3\.0064\d*\n9\.1666\d*\n[01]\.\d+\n21,43\nepoch 3 2 2,3$/);
});
