// ONNX models in Chromium; and in Node, where their external data is found by path and by URL.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import * as tw from "../dist/index.js";
import { onnx } from "./checks/onnx.mjs";
import { bytesOf, layer, LAYER_OF_ROWS, ROWS, WEIGHT } from "./checks/onnx_files.mjs";
import { runChecks } from "./run_checks.mjs";

const folder = mkdtempSync(path.join(tmpdir(), "tenweft-"));
after(() => rmSync(folder, { recursive: true }));
await tw.init({ device: "cpu" });
await runChecks({ cpu: onnx, gpu: onnx });

// Each has a context of its own, or the collector would change the memory that it counts.
for (const [name, check] of Object.entries(onnx)) test(`Node: ${name}`, () => tw.init({ device: "cpu" }).then(() => check()));

/** Writes bytes, or links to a relative path. */
function put(name, content) {
  const file = path.join(folder, name);
  mkdirSync(path.dirname(file), { recursive: true });
  if (typeof content === "string") symlinkSync(content, file);
  else writeFileSync(file, content);
  return file;
}

async function loadsAsLayer(from) {
  const { y } = await (await tw.onnx.load(from)).run(ROWS);
  assert.deepEqual([...await y.read()], LAYER_OF_ROWS);
}

const ODD_NAME = "data/a #1?%2e.bin";

test("external data lies beside a path", async () => {
  const file = put("plain/model.onnx", layer(ODD_NAME));
  await assert.rejects(tw.onnx.load(file), /external data "data\/a #1.*ENOENT/);
  put(`plain/${ODD_NAME}`, bytesOf(WEIGHT));
  for (const from of [file, path.relative(".", file), pathToFileURL(file), pathToFileURL(file).href]) await loadsAsLayer(from);
});

test("a link may lead into the model's own Hugging Face cache, and nowhere else", async () => {
  const places = { "models--a/blobs": true, blobs: true, "models--b/blobs": false, "models--a-b": false, "..": false };
  for (const [i, [place, allowed]] of Object.entries(places).entries()) {
    const file = put(`hub/models--a/snapshots/${i}/model.onnx`, layer("w.bin"));
    put(`hub/${place}/data`, bytesOf(WEIGHT));
    put(`hub/models--a/snapshots/${i}/w.bin`, `../../../${place}/data`);
    await (allowed ? loadsAsLayer(file) : assert.rejects(tw.onnx.load(file), /leads out of the model's folder/));
  }
});

test("external data lies beside a URL, with its name encoded and the query kept", async (t) => {
  const files = { "/m/model.onnx?v=2": layer(ODD_NAME), "/m/data/a%20%231%3F%252e.bin?v=2": bytesOf(WEIGHT), "/m/model.onnx": layer("w.bin") };
  const server = createServer(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/m/model.onnx`;
  for (const from of [`${url}?v=2`, new URL(`${url}?v=2`), await fetch(`${url}?v=2`)]) await loadsAsLayer(from);
  await assert.rejects(tw.onnx.load(url), /external data "w.bin".*404/);
});
