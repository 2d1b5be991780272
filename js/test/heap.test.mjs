// The C library under the core: its heap, and the numbers in messages.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as tw from "../dist/index.js";

const open = () => tw.init({ device: "cpu" });

test("a block that cannot fit is NULL, and the heap goes on", async () => {
  const { core } = await open();
  for (const size of [2 ** 31 - 2 ** 17, 2 ** 31, 2 ** 32 - 1]) assert.equal(core.exports.malloc(size), 0);
  assert.ok(core.exports.malloc(100));
});

test("messages hold integers and doubles, as natively", async () => {
  await open();
  assert.throws(() => tw.zeros([2 ** 40, 3]).reshape([7]), /1099511627776,3/);
  assert.throws(() => tw.zeros([2]).sum(-12), /-12/);
  assert.throws(() => tw.arange(1 / 3, 1e10, 2.5), /from 0\.333333 to 1e\+10 by 2\.5/);
});
