// A load gives all that a file holds, or an error. In Node, on the CPU.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, before, test } from "node:test";

import * as tw from "../dist/index.js";
import { serve } from "./harness.mjs";

const folder = mkdtempSync(path.join(tmpdir(), "tenweft-"));
let server;
before(async () => {
  await tw.init({ device: "cpu" });
  server = await serve(folder);
});
after(() => {
  server?.close();
  rmSync(folder, { recursive: true });
});

const u32 = (n) => [n, 0, 0, 0];
const u64 = (n) => [...u32(n), ...u32(0)];
const text = (s) => [...u64(s.length), ...Buffer.from(s)];

/** Shard `place` of 3 holds one tensor, t1 to t3, whose one element is `place`. */
function shard(place) {
  const keys = Object.entries({ no: place - 1, count: 3, "tensors.count": 3 });
  const head = [
    [...Buffer.from("GGUF"), u32(3), u64(1), u64(3)],
    ...keys.map(([key, value]) => [text(`split.${key}`), u32(4), u32(value)]),
    [text(`t${place}`), u32(1), u64(1), u32(26), u64(0)],
  ].flat(2);
  return Uint8Array.from([...head, ...Array(-head.length & 31).fill(0), ...u32(place)]);
}

/** Gives the addresses. */
const publish = (stem, places) => places.map((place, i) => {
  const name = `${stem}-0000${i + 1}-of-00003.gguf`;
  if (place) writeFileSync(path.join(folder, name), shard(place));
  return `${server.url}/${name}?download=true`;
});

const valuesOf = async ({ tensors }) =>
  Object.fromEntries(await Promise.all(Object.entries(tensors).map(async ([name, t]) => [name, [...(await t.read())]])));

test("the address of any shard loads them all", async () => {
  for (const address of publish("whole", [1, 2, 3])) {
    const shares = [];
    const file = await tw.loadFile(address, { onProgress: (done, total) => shares.push(done / total) });
    assert.deepEqual(await valuesOf(file), { t1: [1], t2: [2], t3: [3] });
    assert.deepEqual(file.entries.map(({ offset }) => (offset + 4) / shard(1).length), [1, 2, 3]);
    assert.deepEqual([shares, shares.at(-1)], [[...shares].sort(), 1]);
    assert.deepEqual(await valuesOf(await tw.loadFile(new URL(address), { names: ["t2"] })), { t2: [2] });
    await assert.rejects(tw.loadFile(address, { names: ["t4"] }), /no tensor named "t4"/);
  }
});

test("so does a path", async () => {
  publish("local", [1, 2, 3]);
  const file = await tw.loadFile(path.join(folder, "local-00002-of-00003.gguf"));
  assert.deepEqual(await valuesOf(file), { t1: [1], t2: [2], t3: [3] });
});

test("a missing or misplaced shard is named", async () => {
  await assert.rejects(tw.loadFile(publish("gap", [1, 0, 3])[0]), /gap-00002-of-00003\.gguf.*404/);
  await assert.rejects(tw.loadFile(publish("mixed", [1, 3, 3])[0]), /mixed-00002-of-00003\.gguf.*another shard/);
});

test("a shard's bytes do not pass for the whole", async () => {
  await assert.rejects(tw.loadFile(shard(1)), /shard 1 of 3, and shard 2 is missing/);
  assert.deepEqual(await valuesOf(await tw.loadFile(shard(2), { names: ["t2"] })), { t2: [2] });
});

function safetensors(spans, dataBytes, space = "") {
  const members = spans.map((span, i) => [i, { dtype: "U8", shape: [span[1] - span[0]], data_offsets: span }]);
  return Uint8Array.from([...text(space + JSON.stringify(Object.fromEntries(members))), ...Array(dataBytes).keys()]);
}

test("safetensors must account for each byte once", async () => {
  await assert.rejects(tw.loadFile(safetensors([[0, 4], [0, 4]], 8), { names: ["0"] }), /overlaps/);
  await assert.rejects(tw.inspectFile(safetensors([[0, 4]], 8)), /belong to no tensor/);
  assert.deepEqual(await valuesOf(await tw.loadFile(safetensors([[1, 2], [0, 1]], 2, " \n"))), { 0: [1], 1: [0] });
});

test("the refusal of an ignored label says how to declare it", async () => {
  const [logits, labels] = [tw.zeros([2, 4]), tw.tensor([1, -100], { dtype: "i32" })];
  const loss = (low) => tw.compile((x, y) => tw.nn.crossEntropy(x, y), { integers: { 1: [low, 4] } })(logits, labels);
  assert.throws(() => loss(0), /write \[-100, 4\] in compile's integers/);
  assert.ok(Math.abs((await loss(-100).item()) - Math.log(4)) < 1e-6);
});
