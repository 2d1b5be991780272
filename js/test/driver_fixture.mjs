// Runs in the page: a context on the bare C API, for the driver's tests.
import { loadCore } from "../src/core/core.ts";
import { pack } from "../src/core/marshal.ts";
import { DTYPE, KERNEL, OPTIONS } from "../src/generated/abi.ts";

const F32 = DTYPE.f32;
const WRITES_ALL = KERNEL.writes_all;

export async function requestDevice(features = ["timestamp-query"]) {
  const adapter = await navigator.gpu.requestAdapter();
  const { maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupStorageSize } = adapter.limits;
  return adapter.requestDevice({
    requiredFeatures: features.filter((name) => adapter.features.has(name)),
    requiredLimits: { maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupStorageSize },
  });
}

export async function start(preset = "auto", device = undefined) {
  device ??= await requestDevice();
  const core = await loadCore({ device, wasm: new URL("/dist/tenweft.wasm", location.href) });
  const options = core.allocBytes(pack(OPTIONS, { device: core.allocString("gpu"), preset: core.allocString(preset) }));
  return new Fixture(device, core, core.exports.tnw_open(options));
}

/** Nothing is freed: each fixture has an instance of its own. */
class Fixture {
  constructor(device, core, ctx) {
    Object.assign(this, { device, core, ctx, c: core.exports });
    if (this.c.tnw_context_status(ctx)) throw new Error(this.lastError());
  }

  lastError() {
    return this.core.readString(this.c.tnw_last_error(this.ctx));
  }

  copy(array) {
    return this.core.allocBytes(new Uint8Array(array.buffer));
  }

  pointers(...values) {
    return this.copy(Uint32Array.from(values));
  }

  shape(sizes) {
    return [this.copy(BigInt64Array.from(sizes, BigInt)), sizes.length];
  }

  tensor(values, sizes = [values.length]) {
    return this.c.tnw_from_host(
      this.ctx,
      F32,
      ...this.shape(sizes),
      this.copy(Float32Array.from(values)),
    );
  }

  /** Stored, so that the planner cannot fold it as a constant. */
  ones(...sizes) {
    return this.tensor(new Float32Array(sizes.reduce((a, b) => a * b)).fill(1), sizes);
  }

  fromBuffer(buffer, count) {
    return this.c.tnw_from_buffer(
      this.ctx,
      F32,
      ...this.shape([count]),
      this.core.wrapBuffer(buffer),
    );
  }

  async read(t) {
    const bytes = this.c.tnw_nbytes(t);
    const out = this.core.malloc(bytes);
    await this.core.awaitFuture(this.c.tnw_read_async(t, out, bytes));
    return [...new Float32Array(this.core.u8.buffer, out, bytes / 4)];
  }

  synchronize() {
    return this.core.awaitFuture(this.c.tnw_synchronize_async(this.ctx));
  }

  kernel(body) {
    const [outputs, text] = ["y: f32", body].map((s) => this.core.allocString(s));
    return this.c.tnw_kernel_from_body(this.ctx, outputs, 0, 0, text, WRITES_ALL);
  }

  run(kernel, count) {
    const result = this.pointers(0);
    this.c.tnw_kernel_run(
      kernel,
      this.pointers(this.ones(count)),
      1,
      0,
      0,
      0,
      0,
      ...this.shape([count]),
      result,
    );
    return this.core.view.getUint32(result, true);
  }

  /** Every weight is 1: a scale of 1, and nibbles of 9. */
  q4Ones(rows, columns) {
    const bytes = Uint8Array.from(
      { length: ((rows * columns) / 32) * 18 },
      (_, i) => [0, 0x3c][i % 18] ?? 0x99,
    );
    return this.c.tnw_from_host(this.ctx, 32, ...this.shape([rows, columns]), this.copy(bytes));
  }

  /** A tensor for each scheme of kernel, and the value of all its elements. */
  families(rows = 16) {
    const { c } = this;
    const sum = (axis) => c.tnw_sum(this.ones(96, 96), ...this.shape([axis]), false);
    return {
      map: [c.tnw_add(this.ones(4096), this.ones(4096)), 2],
      rows: [sum(1), 96],
      columns: [sum(0), 96],
      tiles: [c.tnw_matmul(this.ones(rows, 48), this.ones(48, 64)), 48],
      blocks: [c.tnw_matmul(this.q4Ones(64, 256), this.ones(256)), 256],
      sort: [c.tnw_sort(this.ones(40), 0, false), 1],
      custom: [this.run(this.kernel("y[i] = 7;"), 64), 7],
    };
  }

  large(family) {
    const { c } = this;
    const x = this.ones(512, 512);
    if (family === "map") return c.tnw_exp(x);
    if (family === "tiles") return c.tnw_matmul(x, x);
    if (family === "scans") return c.tnw_cumsum(this.ones(1 << 16), 0);
    if (family === "merge sorts") return c.tnw_argsort(this.ones(5000), 0, false);
    if (family === "radix sorts") return c.tnw_argsort(this.ones(1 << 19), 0, false);
    if (family === "blocks") return c.tnw_matmul(this.q4Ones(512, 4096), this.ones(4096));
    return c.tnw_sum(x, ...this.shape([family === "rows" ? 1 : 0]), false);
  }

  /** The names of the families that give a wrong result. */
  async wrongFamilies() {
    const reads = Object.entries(this.families()).map(async ([name, [t, wanted]]) => {
      const values = await this.read(t);
      return values.length && values.every((value) => value === wanted) ? [] : [name];
    });
    return (await Promise.all(reads)).flat();
  }
}

export const outcome = (promise) =>
  promise.then(
    () => "resolved",
    (error) => `${error.code}: ${error.message}`,
  );
