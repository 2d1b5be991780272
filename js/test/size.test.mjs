// What a visitor downloads.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

const gzipped = (name) =>
  gzipSync(readFileSync(new URL(`../dist/${name}`, import.meta.url)), { level: 9 }).length;
const bytes = gzipped("tenweft.wasm") + gzipped("index.js");

test("WASM and JavaScript are at most 500 KB gzipped", () => {
  assert.ok(bytes <= 500_000, `${bytes} bytes`);
});
