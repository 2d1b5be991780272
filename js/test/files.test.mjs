// Files, tuning and profiling, in Chromium.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";

import { openPage } from "./harness.mjs";

let session;
before(async () => {
  session = await openPage();
  await session.page.evaluate(async () => {
    globalThis.tw = await import("/dist/index.js");
    await globalThis.tw.init({ device: "gpu" });
  });
});
after(() => session?.close());

/** Runs `body(tw, data)` in the page. */
const inPage = (body, data) => session.page.evaluate(`(${body})(tw, ${JSON.stringify(data)})`);

test("safetensors stream back from ragged chunks, with a long header", async () => {
  const got = await inPage(async (tw) => {
    const tensors = { flags: tw.tensor([true, false, true]), layer: { w: tw.arange(1_300_000) } };
    const bytes = await tw.saveSafetensors(tensors, { note: "é".repeat(50_000) });
    let at = 0;
    const pull = (stream) => (at < bytes.length ? stream.enqueue(bytes.slice(at, (at += 30_011))) : stream.close());
    const response = new Response(new ReadableStream({ pull }), { headers: { "content-length": bytes.length } });
    const shares = [];
    const file = await tw.loadFile(response, { onProgress: (done, total) => shares.push(done / total) });
    const w = await file.tensors["layer.w"].read();
    const flags = [...(await file.tensors.flags.read())];
    return [flags, w.length, w.every((x, i) => x === i), file.metadata.note.length, shares.length > 2, shares.at(-1)];
  });
  assert.deepEqual(got, [[1, 0, 1], 1_300_000, true, 50_000, true, 1]);
});

test(".npy loads from a URL, in either order", async () => {
  const got = await inPage(async (tw) => {
    const bytes = await tw.saveNpy(tw.tensor([[1, 2], [3, 4]], { dtype: "bf16" }));
    const rows = await tw.loadNpy(URL.createObjectURL(new Blob([bytes])));
    bytes.set(new TextEncoder().encode("True "), String.fromCharCode(...bytes).indexOf("False"));
    return [rows.shape, [...(await rows.read())], [...(await (await tw.loadNpy(bytes)).read())]];
  });
  assert.deepEqual(got, [[2, 2], [1, 2, 3, 4], [1, 3, 2, 4]]);
});

test("GGUF gives typed metadata and blocks, and names a format that it lacks", async () => {
  const u32 = (n) => [n, 0, 0, 0];
  const u64 = (n) => [...u32(n), ...u32(0)];
  const text = (s) => [...u64(s.length), ...Buffer.from(s)];
  const head = [
    [...Buffer.from("GGUF"), u32(3), u64(2), u64(2)],
    [text("layers"), u32(4), u32(7)],
    [text("tokens"), u32(9), u32(8), u64(2), text("a"), text("b\0c")],
    [text("w"), u32(1), u64(32), u32(2), u64(0)],
    [text("odd"), u32(1), u64(32), u32(9), u64(32)],
  ].flat(2);
  const block = [0, 0x40, ...Array(16).fill(0xa9)]; // a scale of 2
  const got = await inPage(async (tw, bytes) => {
    const refusal = await tw.loadFile(Uint8Array.from(bytes)).catch((error) => error.message);
    const { format, metadata, tensors } = await tw.loadFile(Uint8Array.from(bytes), { names: ["w"] });
    return [refusal, format, metadata, [...(await tensors.w.read())]];
  }, [...head, ...Array(-head.length & 31).fill(0), ...block, ...Array(64).fill(0)]);
  assert.match(got.shift(), /"odd" has the type q8_1/);
  assert.deepEqual(got, ["gguf", { layers: 7, tokens: ["a", "b\0c"] }, [...Array(16).fill(2), ...Array(16).fill(4)]]);
});

test("a missing or short file rejects", async () => {
  await assert.rejects(inPage((tw) => tw.loadFile("/absent.npy")), /status 404/);
  const short = inPage(async (tw) => {
    const bytes = await tw.saveNpy(tw.arange(100_000));
    await tw.loadFile(new Response(bytes.slice(0, -4), { headers: { "content-length": bytes.length } }));
  });
  await assert.rejects(short, /cut short: it ended after/);
});

test("another origin may compress a file without saying so, and a plain one still streams", async (t) => {
  const save = (tw, values) => {
    const x = tw.tensor(values, { dtype: "u8" });
    return Promise.all([tw.saveNpy(x), tw.saveSafetensors({ "": x })]).then((files) => files.map((file) => [...file]));
  };
  let body, headers, ends;
  const server = createServer((_, response) => {
    response.writeHead(200, { "access-control-allow-origin": "*", "content-length": body.length, ...headers });
    return ends ? response.end(body) : response.write(body.subarray(0, -1));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => (server.close(), server.closeAllConnections()));
  const url = `http://127.0.0.1:${server.address().port}/`;
  // At level 0 the compressed file is the longer one.
  for (const [values, level] of [[Array(200_000).fill(7), 9], [[...randomBytes(200_000)], 0], [[1, 2], 0]]) {
    for (const file of await inPage(save, values)) {
      [body, headers, ends] = [gzipSync(Buffer.from(file), { level }), { "content-encoding": "gzip" }, true];
      assert.deepEqual(await inPage(async (tw, url) => [...await (await tw.loadNpy(url)).read()], url), values);
      if (values.length < 100_000) continue;
      [body, headers, ends] = [Buffer.from(file), {}, false];
      assert.deepEqual(await inPage(async (tw, url) => (await tw.inspectFile(url)).entries[0].shape, url), [values.length]);
    }
  }
});

test("the module is found by a relative address", async () => {
  const got = await inPage(async (tw) => {
    const earlier = tw.current();
    await tw.init({ device: "cpu", wasm: "dist/tenweft.wasm" });
    return tw.ones([2]).sum().item().finally(() => tw.use(earlier));
  });
  assert.equal(got, 2);
});

test("a download that breaks off, an error page and a Git LFS pointer are named", async () => {
  const got = await inPage((tw) => {
    const broken = () => new ReadableStream({ pull: (stream) => stream.error(new TypeError("network error")) });
    const sources = [
      new Response(broken(), { headers: { "content-length": 1000 } }),
      new Response(broken()),
      new Response("<!DOCTYPE html><title>Sign in</title>"),
      new Blob(["version https://git-lfs.github.com/spec/v1\n"]),
      new Blob(["PK\x03\x04 and the rest of an archive"]),
    ];
    return Promise.all(sources.map((source) => tw.loadFile(source).catch((error) => error.message)));
  });
  [/cut short/, /cut short/, /HTML/, /Git LFS pointer/, /\.npz/].forEach((cause, i) => assert.match(got[i], cause));
});

test("names keep their characters, but messages escape them", async () => {
  const name = "層\x1b[2J\x9b\u202e";
  const got = await inPage(async (tw, name) => {
    const bytes = await tw.saveSafetensors({ [name]: tw.tensor([1]) });
    const { tensors } = await tw.loadFile(new File([bytes], "模型 1:a.SAFETENSORS"));
    bytes.set(new TextEncoder().encode("X32"), String.fromCharCode(...bytes).indexOf("F32"));
    return [Object.keys(tensors), await tw.loadFile(bytes).catch((error) => error.message)];
  }, name);
  assert.deepEqual(got, [[name], String.raw`the tensor "層\u001b[2J\u{9b}\u{202e}" has the type x32, which is not supported`]);
});

test("a checkpoint restores variables and the optimiser, or nothing", async () => {
  const got = await inPage(async (tw) => {
    const model = { a: tw.variable(tw.tensor([1, 2])), b: tw.variable(tw.tensor([3])) };
    const optimizer = new tw.optim.AdamW(model, { lr: 0.5 });
    const bytes = await tw.saveCheckpoint(model, optimizer);
    model.a.assign(9);
    optimizer.lr = 1;
    const refusal = await tw.loadCheckpoint(bytes, { a: model.a, b: model.a }).catch((error) => error.message);
    const kept = [...(await model.a.read())];
    await tw.loadCheckpoint(bytes, model, optimizer);
    return [refusal, kept, [...(await model.a.read())], optimizer.lr];
  });
  assert.deepEqual(got, ["checkpoint: 'b' is f32 [1] in the file, but its variable is f32 [2]", [9, 9], [1, 2], 0.5]);
});

test("a variable cannot take a name of the optimiser's state", async () => {
  const got = await inPage(async (tw) => {
    const model = { optimizer: { learning_rate: tw.variable(tw.tensor(1)) } };
    return tw.saveCheckpoint(model, new tw.optim.AdamW(model)).catch((error) => error.message);
  });
  assert.equal(got, 'two leaves have the name "optimizer.learning_rate"');
});

test("tuning's results can be exported and imported", async () => {
  const got = await inPage(async (tw) => {
    const heard = [];
    const t = tw.tensor([1, 2]).neg();
    await tw.tuning.tune(t, { onProgress: (done, total, result) => heard.push([done, total, result.family]) });
    const text = tw.tuning.exportResults();
    tw.tuning.clear();
    const cleared = tw.tuning.results().length;
    tw.tuning.importResults(text);
    return [heard, cleared, tw.tuning.results().map((result) => result.family), [...(await t.read())]];
  });
  assert.deepEqual(got, [[[1, 1, "map"]], 0, ["map"], [-1, -2]]);
});

test("a custom kernel is tuned on copies of its tensors", async () => {
  const got = await inPage(async (tw) => {
    const kernel = await tw.kernel("y[i] += x[i];", { outputs: "y: f32", inputs: "x: f32" });
    const [y] = kernel.run({ outputs: [tw.tensor([5, 6])], inputs: [tw.tensor([1, 2]).neg()] });
    await tw.tuning.tune(y);
    return [tw.tuning.exportResults().includes("shader="), [...(await y.read())]];
  });
  assert.deepEqual(got, [true, [4, 4]]);
});

test("a progress callback that throws stops tuning", async () => {
  const stopped = inPage((tw) => tw.tuning.tuneStandard({ quick: true, onProgress() { throw new Error("enough"); } }));
  await assert.rejects(stopped, /enough/);
});

test("a profile counts the kernels of its body, and not those that measure the peak", async () => {
  const got = await inPage(async (tw) => {
    const { entries, report, totals: { calls, peakGflopPerSecond } } = await tw.profile(() => tw.tensor([1, 2]).exp().read());
    return [calls, entries.map((entry) => entry.calls), report.includes(entries[0].name), peakGflopPerSecond > 0];
  });
  assert.deepEqual(got, [1, [1], true, true]);
});
