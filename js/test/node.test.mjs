// What only Node has: paths, its way of printing, and a collector that can be run.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { inspect } from "node:util";
import * as tw from "../dist/index.js";

const folder = mkdtempSync(path.join(tmpdir(), "tenweft-"));
after(() => rmSync(folder, { recursive: true }));
const context = await tw.init({ device: "cpu" });

const spellings = (file) => [file, path.relative(".", file), pathToFileURL(file), pathToFileURL(file).href];

async function saved(name, tensor) {
  const file = path.join(folder, name);
  writeFileSync(file, await tw.saveNpy(tensor));
  return file;
}

function runScript(body) {
  const code = `import * as tw from "${import.meta.resolve("../dist/index.js")}"; ${body}`;
  return spawnSync(process.execPath, ["--expose-gc", "--input-type=module", "-e", code], { encoding: "utf8", timeout: 60_000 });
}

test("a file loads by its path or its URL", async () => {
  const file = await saved("a #1 100%.npy", tw.arange(3));
  for (const from of spellings(file)) assert.deepEqual([...await (await tw.loadNpy(from)).read()], [0, 1, 2]);
  assert.deepEqual((await tw.inspectFile(file)).entries[0].shape, [3]);
  await assert.rejects(tw.loadFile(path.join(folder, "absent.npy")), /ENOENT.*absent\.npy/);
  await assert.rejects(tw.loadFile(folder), /EISDIR/);
});

test("a file that changes or shrinks while it loads is an error, and leaves nothing", async () => {
  for (const change of [(file) => truncateSync(file, 100), (file) => utimesSync(file, 1, 1)]) {
    const values = tw.arange(3 << 20);
    const file = await saved("large.npy", values);
    const live = tw.stats().bytesLive;
    await assert.rejects(tw.loadFile(file, { onProgress: () => change(file) }), /changed while it was read/);
    assert.ok(tw.stats().bytesLive <= live);
  }
});

test("the module is found by its path or its URL", async () => {
  for (const wasm of spellings(fileURLToPath(import.meta.resolve("../dist/tenweft.wasm")))) {
    const other = await tw.init({ device: "cpu", wasm });
    assert.equal(await tw.ones([2]).sum().item(), 2);
    other.close();
  }
  tw.use(context);
});

test("the library's objects print, and briefly", () => {
  const v = tw.variable(tw.ones([2, 3]));
  assert.equal(inspect([v.value, v]).replace(/\s+/g, " "), "[ Tensor(f32 [2, 3] on cpu), Variable(f32 [2, 3] on cpu) ]");
  assert.match(inspect(context), /^Context\(cpu: /);
  for (const object of [new tw.optim.AdamW([v]), new tw.random.Generator(0), tw.compile(tw.exp)])
    assert.ok(inspect(object, { depth: 9 }).length < 500, inspect(object));
  assert.match(inspect(v, { customInspect: false, depth: 3 }), /^Variable/); // As assert and uncaught errors print it.
});

test("an uncaught error is short, and has its name", () => {
  for (const [mistake, start] of [["tw.ones([2]).add(tw.ones([3]))", "CoreError: add"], ["tw.nn.linear(tw.ones([2]))", "TypeError: linear: weight"]]) {
    const { stderr } = runScript(`await tw.init({ device: "cpu" }); ${mistake};`);
    assert.match(stderr, new RegExp(`^${start}`, "m"));
    assert.ok(stderr.length < 2000, stderr);
  }
});

test("contexts are collected, closed or not, whatever they were used for", () => {
  const { stdout, stderr } = runScript(`
    async function visit(closes) {
      const context = await tw.init({ device: "cpu" });
      const x = tw.nn.dropout(tw.ones([4]));
      await tw.compile(tw.grad((y) => tw.customGradient(y.sum(), [y], () => [x])))(x).read();
      if (closes) context.close();
      return new WeakRef(context.core);
    }
    const cores = [];
    for (let i = 0; i < 20; i++) cores.push(await visit(i % 2));
    for (let i = 0; i < 5; i++) await new Promise(setImmediate).then(() => gc());
    console.log(cores.filter((core) => core.deref()).length);`);
  assert.equal(stdout.trim(), "0", stderr);
});
