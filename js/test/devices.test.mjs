// Which adapter is opened, and that what runs on one runs on the others.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { openPage } from "./harness.mjs";

const { page, close } = await openPage();
after(close);
await page.evaluate(async () => void (globalThis.tw = await import("/dist/index.js")));

/** Runs `body(tw, data)` in the page. */
const inPage = (body, data) => page.evaluate(`(${body})(tw, ${JSON.stringify(data)})`);

/** The level that `init` opens, where the adapters of each level describe themselves so. */
async function levelOpened(tw, [device, offered]) {
  let opened = "cpu";
  const gpu = {
    async requestAdapter({ featureLevel = "core" }) {
      const adapter = await navigator.gpu.requestAdapter();
      const requestDevice = (descriptor) => ((opened = featureLevel), adapter.requestDevice(descriptor));
      const { features, limits } = adapter;
      return offered[featureLevel] ? { info: offered[featureLevel], features, limits, requestDevice } : null;
    },
  };
  const context = await tw.init({ device, gpu });
  context.close();
  return `${opened} ${context.backend}${context.fallback ? `: ${context.fallback}` : ""}`;
}

const HARDWARE = { vendor: "arm", isFallbackAdapter: false };
const NAMELESS_SOFTWARE = { vendor: "", isFallbackAdapter: true };

test("auto takes the CPU over any software adapter, and gpu takes that adapter", async () => {
  const named = ["llvmpipe (LLVM 15)", "SwiftShader Device", "Microsoft Basic Render Driver"].map((description) => ({ description }));
  for (const core of [NAMELESS_SOFTWARE, ...named]) {
    assert.match(await inPage(levelOpened, ["auto", { core }]), /^cpu cpu: .*software/);
    assert.equal(await inPage(levelOpened, ["gpu", { core }]), "core gpu");
  }
});

test("hardware comes before software, and then core before compatibility", async () => {
  const level = (core) => inPage(levelOpened, ["auto", { core, compatibility: HARDWARE }]);
  assert.equal(await level(HARDWARE), "core gpu");
  assert.equal(await level(null), "compatibility gpu");
  assert.equal(await level(NAMELESS_SOFTWARE), "compatibility gpu");
});

test("a software device without a name is known as one", async () => {
  const kind = await inPage(async (tw, value) => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    return (await tw.init({ device: Object.defineProperty(device, "adapterInfo", { value }) })).info.kind;
  }, NAMELESS_SOFTWARE);
  assert.equal(kind, "software");
});

const PORTABLE = readFileSync(new URL("../../tests/kernels/portable.wgsl", import.meta.url), "utf8");
const BINDING = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;";

for (const part of PORTABLE.split("// ---- ").slice(1)) {
  const [, form, name, source] = /^(\w+): (.+)\r?\n([^]*)/.exec(part);
  test(`a native source runs, or names the missing feature: ${name}`, async () => {
    const { features, result } = await inPage(async (tw, [text, entry, grid]) => {
      const context = await tw.init({ device: "gpu" });
      const run = async (kernel) => [...await kernel.run({ outputs: [tw.zeros([256], { dtype: "u32" })], grid: [grid] })[0].read()];
      const result = await tw.kernel(text, { outputs: "y: u32", entry: entry ?? undefined }).then(run, String);
      context.close();
      return { features: context.info.features, result };
    }, form === "shader" ? [source + BINDING, "main", 2] : [source, null, 256]);
    if (["subgroups", "f16"].some((feature) => name.includes(feature) && !features[feature])) assert.match(result, /subgroup|f16/);
    else assert.deepEqual(result, Array.from({ length: 256 }, (_, i) => i + 1));
  });
}

test("rewriting a kernel moves no error", async () => {
  const errors = await inPage(async (tw) => {
    await tw.init({ device: "gpu" });
    const sources = [
      ["@compute @workgroup_size(1, 1,\n128) fn main() { _ = absent; }", "main"],
      ["@compute @workgroup_size(1) fn main() { _ = subgroupAdd(absent); }", "main"],
      ["diagnostic(off,\nderivative_uniformity); y[i] = absent;"],
    ];
    return Promise.all(sources.map(([source, entry]) => tw.kernel(source, { outputs: "y: u32", entry }).catch(String)));
  });
  assert.deepEqual(errors.map((error) => /line \d+, column \d+/.exec(error)?.[0]), ["line 2, column 22", "line 1, column 57", "line 2, column 32"]);
});

test("closing a context frees its buffers on the caller's device", async () => {
  const [made, left] = await inPage(async (tw) => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    const [create, live] = [device.createBuffer.bind(device), new Set()];
    device.createBuffer = (descriptor) => {
      const buffer = create(descriptor);
      live.add(buffer);
      return Object.assign(buffer, { destroy: () => (live.delete(buffer), GPUBuffer.prototype.destroy.call(buffer)) });
    };
    const context = await tw.init({ device });
    const kept = tw.nn.dropout(tw.ones([100]));
    await kept.read();
    const made = live.size;
    context.close();
    const left = live.size;
    kept.dispose();
    return [made, left];
  });
  assert.ok(made > 2);
  assert.equal(left, 0);
});
