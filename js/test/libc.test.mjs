// The stand-ins for the C library, in src/base/wasm_*.c.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import * as tw from "../dist/index.js";

const open = () => tw.init({ device: "cpu" });

/** Fills, checks and frees blocks of up to 256 KiB, in a seeded order. */
function churn(core, onStep = () => {}) {
  const { malloc, free } = core.exports;
  let state = 1;
  const below = (n) => (state = (state * 48271) % 0x7fffffff) % n;
  const held = new Map();
  const release = (slot) => {
    const [at, size] = held.get(slot);
    assert.ok(Buffer.alloc(size, slot).equals(core.u8.subarray(at, at + size)), "a block was overwritten");
    free(at);
    held.delete(slot);
  };
  for (let step = 0; step < 20_000; step++) {
    const slot = below(256);
    if (held.has(slot)) release(slot);
    const size = below(2 << below(18));
    const at = malloc(size);
    assert.ok(at > 0 && at % 16 === 0);
    core.u8.fill(slot, at, at + size);
    held.set(slot, [at, size]);
    onStep(step);
  }
  [...held.keys()].forEach(release);
}

test("blocks never overlap, and merge again when freed", async () => {
  const { core } = await open();
  const before = core.u8.length;
  churn(core);
  const after = core.u8.length;
  assert.ok(after - before < 8 << 20, `the memory grew by ${after - before} bytes`);
  assert.ok(core.exports.malloc(after - before - 64));
  assert.equal(core.u8.length, after);
});

test("pages that JavaScript adds are left alone", async () => {
  const { core } = await open();
  const pages = [];
  churn(core, (step) => step % 2000 || pages.push(core.exports.memory.grow(1)));
  for (const page of pages) assert.ok(core.u8.subarray(page << 16, (page + 1) << 16).every((byte) => !byte));
});

test("a block that cannot fit is NULL, and the heap goes on", async () => {
  const { core } = await open();
  for (const size of [2 ** 31 - 2 ** 17, 2 ** 31, 2 ** 32 - 1]) assert.equal(core.exports.malloc(size), 0);
  assert.ok(core.exports.malloc(100));
});

test("messages hold integers and doubles", async () => {
  await open();
  assert.throws(() => tw.zeros([2 ** 40, 3]).reshape([7]), /1099511627776,3/);
  assert.throws(() => tw.zeros([2]).sum(-12), /-12/);
  assert.throws(() => tw.full([1], -4294967296, { dtype: "i32" }), /-4294967296 is out of range/);
  assert.throws(() => tw.arange(1 / 3, 1e10, 2.5), /from 0\.333333 to 10000000000 by 2\.5/);
});

test("the core uses only conversions that the formatter has", () => {
  const root = new URL("../../src/", import.meta.url);
  const known = /^%(%|[-0#]*(\d*|\*)((\.(\d+|\*))?[sfg]|(ll?|z|t)?[diux]|c))$/;
  const unknown = readdirSync(root, { recursive: true })
    .filter((name) => /\.[ch]$/.test(name) && !/native|posix|windows/.test(name))
    .flatMap((name) => readFileSync(new URL(name, root), "utf8").match(/"(\\.|[^"\\\n])*"/g) ?? [])
    .flatMap((text) => text.match(/%[-+#.*\d]*[hlLjzt]*[a-zA-Z%]/g) ?? [])
    .filter((conversion) => !known.test(conversion));
  assert.deepEqual(unknown, []);
});
