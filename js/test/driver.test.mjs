// The web driver under Dawn, through the bare C API.
/* global start, outcome, sharedDevice, variantErrors */
import assert from "node:assert/strict";
import path from "node:path";
import { after, before, test } from "node:test";
import { build } from "esbuild";
import { PACKAGE, openPage } from "./harness.mjs";

let session;
const inPage = (body, argument) => session.page.evaluate(body, argument);

before(async () => {
  const contents = 'export * from "./driver_fixture.mjs"; export * from "./variants_fixture.mjs";';
  const stdin = { contents, resolveDir: path.join(PACKAGE, "test") };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false });
  session = await openPage();
  await inPage(async (code) => {
    const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
    Object.assign(globalThis, await import(url));
  }, outputFiles[0].text);
});
after(() => session.close());

test("writes behind a pending compile keep their data and their order", async () => {
  const results = await inPage(async () => {
    const f = await start();
    const data = f.core.malloc(4);
    const reads = [1, 2, 3].map((value) => {
      f.core.view.setFloat32(data, value, true);
      const x = f.c.tnw_from_host(f.ctx, 1, ...f.shape([1]), data);
      return f.read(f.c.tnw_mul(x, x));
    });
    f.core.malloc(1 << 26); // Growth detaches every view.
    return Promise.all(reads);
  });
  assert.deepEqual(results, [[1], [4], [9]]);
});

test("a blocking read fails, and spares the read before it and the context", async () => {
  const [status, message, earlier, later] = await inPage(async () => {
    const f = await start();
    const x = f.tensor([1, 2]);
    const y = f.c.tnw_add(x, x);
    await f.read(y);
    const pending = f.read(y);
    const blocked = f.c.tnw_read(y, f.core.malloc(8), 8);
    return [blocked, f.lastError(), await pending, await f.read(y)];
  });
  assert.equal(status, 8);
  assert.match(message, /cannot block/);
  assert.deepEqual(
    [earlier, later],
    [
      [2, 4],
      [2, 4],
    ],
  );
});

test("synchronising waits for work behind a pending compile", async () => {
  const order = await inPage(async () => {
    const f = await start();
    const events = [];
    const create = f.device.createComputePipelineAsync.bind(f.device);
    f.device.createComputePipelineAsync = (d) => create(d).finally(() => events.push("compiled"));
    f.c.tnw_eval(f.pointers(f.c.tnw_exp(f.ones(8))), 1);
    await f.synchronize();
    return [...events, "idle"];
  });
  assert.deepEqual(order, ["compiled", "idle"]);
});

test("closing rejects what is pending", async () => {
  const result = await inPage(async () => {
    const f = await start();
    const pending = outcome(f.read(f.c.tnw_exp(f.ones(8))));
    f.c.tnw_close(f.ctx);
    return pending;
  });
  assert.match(result, /^8: .*before closing/);
});

test("bad WGSL rejects with its place, each time, and the context lives", async () => {
  const [first, second, values] = await inPage(async () => {
    const f = await start();
    const compile = () => {
      f.kernel("let a = 1.0;\ny[i] = nothing;");
      return outcome(f.core.ready().then(() => Promise.reject(f.core.latestPipeline.error)));
    };
    return [await compile(), await compile(), await f.read(f.run(f.kernel("y[i] = 3;"), 2))];
  });
  assert.match(first, /^1: kernel: line 2, column 8: .*nothing/);
  assert.equal(second, first);
  assert.deepEqual(values, [3, 3]);
});

test("running bad WGSL rejects that read, and no other", async () => {
  const [bad, beside, later] = await inPage(async () => {
    const f = await start();
    const [x, y] = [f.run(f.kernel("y[i] = nothing;"), 2), f.run(f.kernel("y[i] = 3;"), 2)];
    f.c.tnw_eval(f.pointers(x, y), 2);
    return [await outcome(f.read(x)), await f.read(y), await f.read(f.ones(2))];
  });
  assert.match(bad, /line 1, column 8/);
  assert.deepEqual([...beside, ...later], [3, 3, 1, 1]);
});

test("a lost device rejects pending and later futures, and a new one works", async () => {
  const [outcomes, values] = await inPage(async () => {
    const f = await start();
    const x = f.ones(4);
    const pending = [f.read(x), f.read(f.c.tnw_exp(x)), f.synchronize()].map(outcome);
    f.device.destroy();
    const all = [...(await Promise.all(pending)), await outcome(f.read(x))];
    const fresh = await start();
    return [all, await fresh.read(fresh.ones(2))];
  });
  for (const text of outcomes) assert.match(text, /^7: .*the device is lost/);
  assert.deepEqual(values, [1, 1]);
});

test("a validation error rejects the read that rests on it", async () => {
  const result = await inPage(async () => {
    const f = await start();
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
    const buffer = f.device.createBuffer({ size: 16, usage });
    f.c.tnw_release(f.fromBuffer(buffer, 4)); // With memory from the pool, the next copy has no wait.
    await f.core.ready();
    buffer.destroy();
    return outcome(f.read(f.c.tnw_exp(f.fromBuffer(buffer, 4))));
  });
  assert.match(result, /^7: .*refused work.*destroyed/s);
});

test("buffers go in and out", async () => {
  const values = await inPage(async () => {
    const f = await start();
    const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    const source = f.device.createBuffer({ size: 16, usage: STORAGE | COPY_SRC | COPY_DST });
    const target = f.device.createBuffer({ size: 16, usage: MAP_READ | COPY_DST });
    f.device.queue.writeBuffer(source, 0, Float32Array.of(1, 2, 3, 4));
    const [x, place] = [f.fromBuffer(source, 4), f.pointers(0)];
    f.c.tnw_to_buffer(f.c.tnw_mul(x, x), place);
    const result = await f.core.bufferOf(f.core.view.getUint32(place, true));
    const encoder = f.device.createCommandEncoder();
    encoder.copyBufferToBuffer(result, 0, target, 0, 16);
    f.device.queue.submit([encoder.finish()]);
    await target.mapAsync(GPUMapMode.READ);
    return [...new Float32Array(target.getMappedRange())];
  });
  assert.deepEqual(values, [1, 4, 9, 16]);
});

// More rows bring in the large tiles, which take a software GPU a minute or more to build.
const ROWS = process.env.TENWEFT_ALL_TILES ? 96 : 16;

for (const preset of ["auto", "portable", "mobile", "desktop"]) {
  for (const strategy of ["best", "naive", "coalesced", "tiled", "workgroup", "unrolled"])
    test(`${preset}: every family is right with the strategy ${strategy}`, async () => {
      const result = await inPage(async ([preset, strategy]) => {
        const f = await start(preset, await sharedDevice());
        return [f.c.tnw_set_strategy(f.ctx, f.core.allocString(strategy)), await f.wrongFamilies()];
      }, [preset, strategy]);
      assert.deepEqual(result, [0, []]);
    });

  for (const family of ["map", "rows", "columns", "tiles", "blocks", "custom"])
    test(`${preset}: every variant that the tuner tries for ${family} is right`, async (t) => {
      const errors = await inPage((args) => variantErrors(...args), [preset, family, ROWS]);
      t.diagnostic(`${errors.length + 1} variants`);
      assert.ok(errors.length > 0);
      for (const error of errors) assert.ok(error < 1e-5, `${errors}`);
    });
}

// Large shapes bring in every variant. A software GPU would take minutes to build and run those, so
// Dawn checks each shader and an empty one runs in its place.
for (const family of ["map", "rows", "columns", "blocks", "tiles", "scans", "merge sorts", "radix sorts"])
  test(`Dawn accepts the WGSL of every variant for large ${family}`, async (t) => {
    const complaints = await inPage(async (name) => {
      const f = await start();
      const create = f.device.createShaderModule.bind(f.device);
      const reports = [];
      f.device.createShaderModule = (descriptor) => {
        reports.push(create(descriptor).getCompilationInfo());
        const [, entry] = /@compute[^]*?fn (\w+)/.exec(descriptor.code);
        return create({ code: `@compute @workgroup_size(1) fn ${entry}() {}` });
      };
      await outcome(f.core.awaitFuture(f.c.tnw_tune_async(f.pointers(f.large(name)), 1, 0, 0)));
      const errors = ({ messages }) =>
        messages.filter((m) => m.type === "error").map((m) => m.message);
      return (await Promise.all(reports)).map(errors);
    }, family);
    t.diagnostic(`${complaints.length} shaders`);
    assert.ok(complaints.length > 4);
    assert.deepEqual(complaints.flat(), []);
  });
