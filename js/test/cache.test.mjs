// The browser's cache of downloads, against a server that changes, breaks and goes away.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { after, beforeEach, test } from "node:test";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import * as tw from "../dist/index.js";
import { ANSWER, folder, splitGguf } from "./checks/llm_files.mjs";
import { bytesOf, layer, WEIGHT } from "./checks/onnx_files.mjs";
import { embedderFolder } from "./checks/task_files.mjs";
import { openPage, PACKAGE } from "./harness.mjs";

await tw.init({ device: "cpu" });
const npy = (value, count = 100_000) => tw.saveNpy(tw.full([count], value));
const within = (place, files) => Object.fromEntries(Object.entries(files).map(([name, bytes]) => [`${place}/${name}`, bytes]));
const etagOf = (bytes) => `"${createHash("md5").update(bytes).digest("hex")}"`;

/** What the server has, how it behaves, and what it has sent. */
let site;

function respond({ method, url, headers }, response) {
  const name = url.slice(1).split("?")[0];
  const file = site.files[name];
  if (site.isDown) return response.destroy();
  response.setHeader("access-control-allow-origin", "*").setHeader("access-control-allow-headers", "authorization");
  response.setHeader("access-control-expose-headers", "etag, content-range, x-error-code");
  if (method === "OPTIONS" || (method === "HEAD" && site.refusesHead)) return response.writeHead(method === "HEAD" ? 403 : 204).end();
  if (!file) return response.writeHead(404, { "x-error-code": "EntryNotFound" }).end();
  if (headers.range) return response.writeHead(206, { "content-range": `bytes 0-0/${file.length}`, etag: etagOf(file) }).end(file.subarray(0, 1));
  const body = site.compresses ? gzipSync(file) : file;
  if (site.hidesLength) response.useChunkedEncodingByDefault = false; // Only the connection's end shows the file's.
  else response.setHeader("content-length", body.length);
  response.writeHead(200, { "cache-control": "max-age=9999", ...(site.compresses && { "content-encoding": "gzip" }), ...(site.headers ?? { etag: etagOf(file) }) });
  if (method === "GET") site.sent.push(name);
  if (!site.cuts || method === "HEAD") return response.end(body);
  response.write(body.subarray(0, body.length / 2), () => site.cuts === "stalls" || response.socket.end());
}

const server = createServer(respond);
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
const HOST = `http://127.0.0.1:${server.address().port}`;
const { browser, url: home, close } = await openPage();
const profile = await browser.newContext();
after(() => (server.close().closeAllConnections(), close()));

const hubClient = buildSync({ stdin: { contents: 'export * from "./node_modules/@huggingface/hub/dist/browser/index.mjs"', resolveDir: PACKAGE }, bundle: true, format: "esm", write: false }).outputFiles[0].text;

async function openTab() {
  const tab = await profile.newPage();
  await tab.goto(`${home}/blank.html`);
  await tab.evaluate(async ([host, client]) => {
    const imports = { "@huggingface/hub": URL.createObjectURL(new Blob([client], { type: "text/javascript" })) };
    document.head.append(Object.assign(document.createElement("script"), { type: "importmap", textContent: JSON.stringify({ imports }) }));
    Object.assign(globalThis, { tw: await import("/dist/index.js"), HOST: host });
    await globalThis.tw.init({ device: "cpu" });
  }, [HOST, hubClient]);
  return tab;
}

// In a tab, `tw` and `HOST` are its own.
const page = await openTab();
const last = (name = "a.npy", options = {}, tab = page) =>
  tab.evaluate(async ([name, options]) => (await (await tw.loadNpy(`${HOST}/${name}`, options)).read()).at(-1), [name, options]);
const listed = async () => (await page.evaluate(() => tw.cache.list())).map(({ url, bytes }) => [url.slice(HOST.length + 1), bytes]);
const [ONES, TWOS] = [await npy(1), await npy(2)];

beforeEach(async () => {
  site = { files: { "a.npy": ONES }, sent: [] };
  await page.evaluate(() => tw.cache.clear());
});

test("a file is downloaded once, with progress each time, and opens with no network", async () => {
  for (site.isDown of [false, false, true]) {
    const heard = await page.evaluate(async () => {
      let heard;
      await tw.loadNpy(`${HOST}/a.npy`, { onProgress: (...both) => (heard = both) });
      return heard;
    });
    assert.deepEqual(heard, [ONES.length, ONES.length]);
  }
  assert.deepEqual([site.sent, await listed()], [["a.npy"], [["a.npy", ONES.length]]]);
  await assert.rejects(last("b.npy"), /fetch/i);
});

test("a file that has changed, or is gone, is not served stale", async () => {
  const dated = (day) => ({ "last-modified": `0${day} Jan 2020 00:00:00 GMT` });
  for (const [before, later] of [[], [dated(1), dated(2)], [{}, {}]]) {
    Object.assign(site, { files: { "a.npy": ONES }, headers: before });
    assert.equal(await last(), 1);
    Object.assign(site, { files: { "a.npy": TWOS }, headers: later });
    assert.equal(await last(), 2);
  }
  site.files = {};
  for (site.isDown of [false, true]) await assert.rejects(last(), /404/);
});

test("a cut download is never kept, even if nothing but its content shows the cut", async () => {
  for (const [hidesLength, compresses] of [[false, false], [true, false], [false, true]]) {
    Object.assign(site, { cuts: true, hidesLength, compresses });
    await assert.rejects(last(), /cut short|truncated/);
    assert.deepEqual(await listed(), []);
  }
  site.cuts = false;
  assert.equal(await last(), 1);
});

test("nor is one that is aborted, or of which only a part is wanted", async () => {
  Object.assign(site, { cuts: "stalls", files: { "m.onnx": layer(), "a.npy": await npy(1, 2_000_000) } });
  await assert.rejects(page.evaluate(() => tw.onnx.load(`${HOST}/m.onnx`, { signal: AbortSignal.timeout(200) })), /timed out|abort/i);
  await page.evaluate(() => tw.inspectFile(`${HOST}/a.npy`));
  assert.deepEqual(await listed(), []);
});

test("a compressed file from another origin is kept at its true size", async () => {
  site.compresses = true;
  assert.deepEqual([await last(), await last(), site.sent, await listed()], [1, 1, ["a.npy"], [["a.npy", ONES.length]]]);
});

test("a query is not stored, and a new token leaves no second copy", async () => {
  site.refusesHead = true;
  for (const token of ["secret1", "secret1", "secret2"]) assert.equal(await last(`a.npy?token=${token}`), 1);
  const keys = await page.evaluate(async () => (await (await caches.open("tenweft")).keys()).map(({ url }) => url));
  assert.equal(keys.length, 1);
  assert.doesNotMatch(keys[0], /secret/);
  site.isDown = true;
  await assert.rejects(last("a.npy?file=other"), /fetch/i);
});

test("the cache can be skipped, by the caller or the server, and cleared in part", async () => {
  site.files = { "x/a.npy": ONES, "y/a.npy": ONES, "z/a.npy": ONES, "private.npy": ONES };
  await Promise.all([last("x/a.npy"), last("y/a.npy"), last("z/a.npy", { cache: false })]);
  site.headers = { "cache-control": "no-store" };
  await last("private.npy");
  await page.evaluate(() => tw.cache.clear(`${HOST}/x/`));
  assert.deepEqual(await listed(), [["y/a.npy", ONES.length]]);
  site.isDown = true;
  await assert.rejects(last("y/a.npy", { cache: false }), /fetch/i);
});

test("two tabs may download one file at once", async () => {
  const other = await openTab();
  assert.deepEqual(await Promise.all([page, other, page].map((tab) => last("a.npy", {}, tab))), [1, 1, 1]);
  site.isDown = true;
  assert.deepEqual([await last("a.npy", {}, other), await listed()], [1, [["a.npy", ONES.length]]]);
  await other.evaluate(() => delete globalThis.caches); // as on an insecure page
  site.isDown = false;
  assert.deepEqual([await last("a.npy", {}, other), await other.evaluate(() => tw.cache.list())], [1, []]);
});

test("models open again with no network, with the files that they lack", async () => {
  const padded = Object.entries(splitGguf()).map(([name, bytes]) => [name, Buffer.concat([bytes, Buffer.alloc(5 << 20)])]);
  site.files = {
    ...within("llm", folder()), ...within("gguf", Object.fromEntries(padded)), ...within("some/model/resolve/main", folder()),
    ...within("embedder", embedderFolder()), "m.onnx": layer("w.bin"), "w.bin": bytesOf(WEIGHT),
  };
  const useAll = () => page.evaluate(async () => {
    const sources = [[`${HOST}/llm`], [`${HOST}/gguf/tiny-00001-of-00002.gguf`], ["some/model", { hub: { hubUrl: HOST, accessToken: "hf_secret" } }]];
    const results = [];
    for (const source of sources) results.push(await (await tw.llm.load(...source)).generate("\n", { temperature: 0 }).read());
    results.push((await tw.llm.loadTokenizer(`${HOST}/llm`)).encode("a").length);
    results.push((await tw.tasks.embedder(`${HOST}/embedder`)).width);
    return [...results, ...await (await (await tw.onnx.load(`${HOST}/m.onnx`)).run({ x: [[1, 0]] })).y.read()];
  });
  for (const [run, isDown] of [false, false, true].entries()) {
    Object.assign(site, { isDown, sent: [] });
    assert.deepEqual(await useAll(), [ANSWER, ANSWER, ANSWER, 1, 2, 1, 3, 5]);
    if (run) assert.deepEqual(site.sent, []);
  }
  const stored = await page.evaluate(async () => (await (await caches.open("tenweft")).keys()).map(({ url, headers }) => [url, ...headers]));
  assert.doesNotMatch(String(stored), /secret/);
});

test("full storage is an error that says what to do", { skip: browser.browserType().name() !== "chromium" && "only Chromium lets a test set a quota" }, async () => {
  const tools = await profile.newCDPSession(page);
  await tools.send("Storage.overrideQuotaForOrigin", { origin: home, quotaSize: 100_000 });
  for (site.hidesLength of [false, true]) await assert.rejects(last(), /storage is too full to keep .*a\.npy.*cache: false/);
  assert.deepEqual([await listed(), await last("a.npy", { cache: false })], [[], 1]);
});
