// What is public is what tests/api lists, and frozen clients still run. See docs/compatibility.md.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import * as tw from "../dist/index.js";
import { lines, typeErrors } from "./public_api.mjs";

const at = (name) => fileURLToPath(new URL(name, import.meta.url));
const listed = readFileSync(at("../../tests/api/javascript.txt"), "utf8").trim().split(/\r?\n/);
const without = (all, some) => all.filter((line) => !some.includes(line)).sort().join("\n");

test("the types are those listed", () => {
  const found = lines();
  const [gone, added] = [without(listed, found), without(found, listed)];
  assert.ok(!gone && !added, `Promised, but gone:\n${gone}\nNot yet in tests/api/javascript.txt:\n${added}`);
  assert.deepEqual(typeErrors(), []);
});

test("the module exports the functions and classes that are listed", () => {
  const names = Object.entries(tw).flatMap(([name, value]) =>
    typeof value === "object" ? Object.keys(value).map((inner) => `${name}.${inner}`) : [name]);
  const values = listed.map((line) => /^((?:[a-z]+\.)?\w+): (?!type\b)/.exec(line)?.[1]).filter(Boolean);
  assert.deepEqual(names.sort(), values.sort());
});

for (const name of readdirSync(at("../../tests/frozen")).filter((file) => file.endsWith(".mjs"))) {
  test(`the frozen client ${name}`, (t) => {
    const project = mkdtempSync(path.join(tmpdir(), "tenweft-"));
    t.after(() => rmSync(project, { recursive: true }));
    cpSync(at("../../tests/frozen"), project, { recursive: true });
    mkdirSync(path.join(project, "node_modules"));
    symlinkSync(at(".."), path.join(project, "node_modules/tenweft"));
    execFileSync(process.execPath, [name], { cwd: project, timeout: 60_000 });
  });
}
