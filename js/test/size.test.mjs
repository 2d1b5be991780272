// What a visitor downloads.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

const gzipped = (name) =>
  gzipSync(readFileSync(new URL(`../dist/${name}`, import.meta.url)), { level: 9 }).length;
const bytes = gzipped("tenweft.wasm") + gzipped("index.js");

// A guard against growth. The aim is 150 KB; docs/performance.md has the size.
test("WASM and JavaScript do not grow past 175 KB gzipped", () => {
  assert.ok(bytes <= 175_000, `${bytes} bytes`);
});
