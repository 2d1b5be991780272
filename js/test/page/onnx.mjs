// The place for an ONNX file.
import assert from "node:assert/strict";
import { test } from "node:test";

import { BOOL, bytesOf, file, FLOAT, input, INT64, layer, node, output, WEIGHT } from "../checks/onnx_files.mjs";
import { assertFitsPhone, choose, drop, pageOn, press } from "./visitor.mjs";

const cells = (page, table) => page.locator(`${table} :is(th, td:not(:has(select)))`).allTextContents();
const run = (page) => press(page, "#onnx .work");
const unary = (op, name, type, shape) => file(node(op, [name], "y"), input(name, type, shape), output("y", type, shape));

/** In Firefox, Playwright's `fill` adds to what a number field holds. */
async function retype(field, text) {
  await field.press("ControlOrMeta+A");
  await field.pressSequentially(text);
}

test("runs the sample", async () => {
  const page = await pageOn("cpu");
  assert.equal(await press(page, "#onnx", "#sample"), "");
  assert.match(await page.textContent("#outputs"), /probabilitiesfloat32 \[1, 10\]/);
});

test("shows a dropped model's inputs, outputs and timing, at the sizes that are set", async () => {
  const page = await pageOn("gpu");
  assert.equal(await drop(page, "#onnx", { "layer.onnx": layer() }), "");
  assert.deepEqual(await cells(page, "#inputs"), ["x", "float32 [rows, 2]"]);
  await retype(page.getByLabel("rows"), "2");
  await page.getByLabel("Values of x").selectOption("ones");
  assert.equal(await run(page), "");
  assert.deepEqual(await cells(page, "#outputs"), ["y", "float32 [2, 3]", "0, 8, 0, 0, 8, 0"]);
  assert.match(await page.textContent("#timing"), /^Median of \d+ runs?[\d.]+ m?sFirst run[\d.]+ m?sKernels a run1$/);
  await retype(page.getByLabel("rows"), "60000000");
  assert.match(await run(page), /120,000,000 elements.*smaller sizes/);
  assert.equal(await page.textContent("#timing"), "");
});

test("finds external data, whether it comes with the model or after it", async () => {
  const page = await pageOn("cpu");
  const [model, data] = [{ "layer.onnx": layer("w.bin") }, { "w.bin": bytesOf(WEIGHT) }];
  assert.equal(await choose(page, "#onnx", { ...data, ...model }), "");
  assert.match(await choose(page, "#onnx", model), /keeps its weights in "w.bin". Add that file/);
  assert.ok(await page.isHidden("#outputs"));
  assert.equal(await drop(page, "#onnx", data), "");
  await page.getByLabel("Values of x").selectOption("ones");
  assert.equal(await run(page), "");
  assert.equal((await cells(page, "#outputs"))[2], "0, 8, 0");
});

test("makes up inputs of each type, for the model that is picked", async () => {
  const page = await pageOn("cpu");
  const types = { float16: 10, float64: 11, int64: INT64, int32: 6, uint8: 2, int8: 3, uint32: 12, bool: BOOL };
  const names = Object.keys(types);
  const all = file(...names.flatMap((name) => [node("Identity", [name], `${name}!`), input(name, types[name], []), output(`${name}!`, types[name], [])]));
  assert.equal(await drop(page, "#onnx", { "b.onnx": all, "a.onnx": layer() }), "");
  assert.equal(await page.textContent("#model-name"), "a.onnx");
  await page.selectOption("#which select", "b.onnx");
  assert.equal(await press(page, "#onnx", "#which button"), "");
  for (const name of names) await page.getByLabel(`Values of ${name}`).selectOption("ones");
  assert.equal(await run(page), "");
  assert.deepEqual(await cells(page, "#outputs"), names.flatMap((name) => [`${name}!`, `${name} []`, name === "bool" ? "True" : "1"]));
});

test("says why a file does not run", async () => {
  const page = await pageOn("cpu");
  assert.match(await drop(page, "#onnx", { "new.onnx": unary("Frobnicate", "x", FLOAT, [1]) }), /^new.onnx cannot run: .*Frobnicate/s);
  assert.match(await drop(page, "#onnx", { "cut.onnx": layer().subarray(0, 60) }), /^cut.onnx cannot run: .*cut short/s);
  assert.match(await drop(page, "#onnx", { "a.txt": [], "b.txt": [] }), /None of these 2 files/);
  const product = file(node("MatMul", ["a", "b"], "y"), input("a", FLOAT, [2, null]), input("b", FLOAT, ["n", 2]), output("y", FLOAT, [2, 2]));
  assert.match(await drop(page, "#onnx", { "product.onnx": product }), /does not run with these sizes.*MatMul/s);
  await retype(page.getByLabel("Axis 1 of a"), "1");
  assert.equal(await run(page), "");
});

test("names stay text, and long ones fit a phone", async () => {
  const page = await pageOn("cpu");
  const name = `<img src=x>${"W".repeat(80)}`;
  assert.equal(await drop(page, "#onnx", { [name]: unary("Relu", name, FLOAT, [name]) }), "");
  assert.equal(await page.textContent("#model-name"), name);
  assert.deepEqual(await cells(page, "#inputs"), [name, `float32 [${name}]`]);
  assert.equal(await page.locator("img").count(), 0);
  await assertFitsPhone(page, "#onnx");
});
