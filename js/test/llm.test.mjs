// Language models in Chromium; and in Node, where they are also found by path, by URL and on a hub.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as tw from "../dist/index.js";
import { answers, llm, llmOnDevice } from "./checks/llm.mjs";
import { folder, gguf, splitGguf } from "./checks/llm_files.mjs";
import { runChecks } from "./run_checks.mjs";

await tw.init({ device: "cpu" });
await runChecks({ cpu: llm, gpu: llmOnDevice });

// Each has a context of its own, or the collector would change the memory that it counts.
for (const [name, check] of Object.entries(llm)) test(`Node: ${name}`, () => tw.init({ device: "cpu" }).then(() => check()));

const within = (place, files) => Object.fromEntries(Object.entries(files).map(([name, bytes]) => [`${place}/${name}`, bytes]));
const SHARD = "gguf/tiny-00002-of-00002.gguf";
const FILES = { ...within("a model", folder()), ...within("gguf", { ...splitGguf(), "one #1.gguf": gguf(), bare: gguf() }) };

async function serve(t, handle) {
  const server = createServer(handle);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("by the path of a folder, a file or a shard", async (t) => {
  const root = mkdtempSync(path.join(tmpdir(), "tenweft-"));
  t.after(() => rmSync(root, { recursive: true }));
  for (const [name, bytes] of Object.entries(FILES)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), bytes);
  }
  for (const name of ["a model", "gguf/one #1.gguf", "gguf/bare", SHARD]) {
    const file = path.join(root, name);
    for (const from of [file, path.relative(".", file), pathToFileURL(file)]) await answers(from);
  }
  await assert.rejects(tw.llm.load(path.join(root, "absent")), /no GGUF file.*absent/);
  await assert.rejects(tw.llm.load(path.join(root, "gguf")), /config\.json/);
  await assert.rejects(tw.llm.load(path.join(root, SHARD), { hub: { revision: "v2" } }), /hub is for a name/);
});

test("by URL, with the query kept, whatever a server says of a file that it lacks", async (t) => {
  for (const lacks of [[404], [403], [200, { "content-type": "text/html" }]]) {
    const asked = [];
    const url = await serve(t, (request, response) => {
      const [name, query] = request.url.slice(1).split("?");
      const bytes = query === "v=2" && FILES[decodeURIComponent(name)];
      asked.push(name);
      response.writeHead(...(bytes ? [200, { "content-length": bytes.length }] : lacks)).end(bytes || "<!doctype html>");
    });
    await answers(`${url}/gguf/one%20%231.gguf?v=2`);
    assert.equal(asked.length, 1);
    for (const name of ["a model/", "a model", "gguf/bare", SHARD]) await answers(`${url}/${name}?v=2`);
    await answers(Object.keys(splitGguf()).map((name) => new URL(`${url}/gguf/${name}?v=2`)));
    await assert.rejects(tw.llm.load(`${url}/absent.gguf`), /no GGUF file.*absent/);
  }
});

test("a response may claim its compressed size", async () => {
  await answers(new Response(gguf(), { headers: { "content-length": "9000" } }));
});

test("a download that breaks is an error, and one that stalls can be aborted", async (t) => {
  const file = gguf();
  const controller = new AbortController();
  const url = await serve(t, (request, response) => {
    response.writeHead(200, { "content-length": file.length });
    response.write(file.subarray(0, -9), () => (request.url === "/stalls.gguf" ? setTimeout(() => controller.abort(), 20) : response.destroy()));
  });
  await assert.rejects(tw.llm.load(`${url}/breaks.gguf`), /cut short/);
  await assert.rejects(tw.llm.load(await fetch(`${url}/stalls.gguf`), { signal: controller.signal }), { name: "AbortError" });
});

test("by a name on a hub", async (t) => {
  const files = { ...folder(), ...within("gguf", splitGguf()) };
  const hubUrl = await serve(t, ({ url, headers }, response) => {
    const bytes = headers.authorization === "Bearer hf_test" && files[url.replace("/some/model/resolve/v2/", "")];
    if (!bytes) response.writeHead(404, { "x-error-code": "EntryNotFound" }).end();
    else if (headers.range) response.writeHead(206, { "content-range": `bytes 0-0/${bytes.length}`, etag: "1" }).end(bytes.subarray(0, 1));
    else response.end(bytes);
  });
  for (const name of ["some/model", `some/model/${SHARD}`]) await answers(name, { hub: { hubUrl, revision: "v2", accessToken: "hf_test" } });
});
