// Opening a context.
import { Context, use } from "./context.js";
import { loadCore, type Core } from "./core.js";
import { requestDevice } from "./device.js";
import { messageOf } from "./driver_error.js";
import { choice, struct } from "./marshal.js";

export interface Limits {
  maxBufferBytes: number;
  maxBindingBytes: number;
  /** For each axis of a dispatch. */
  maxWorkgroups: number;
  maxInvocations: number;
  maxWorkgroupBytes: number;
  maxStorageBuffers: number;
}

export interface InitOptions {
  /** "auto" is WebGPU, else the CPU. "gpu" rejects without WebGPU. Your own device is never destroyed. */
  device?: "auto" | "gpu" | "cpu" | GPUDevice;
  /** In place of navigator.gpu: in Node, `create([])` from the webgpu package. */
  gpu?: GPU;
  preset?: "auto" | "portable" | "mobile" | "desktop";
  power?: GPUPowerPreference;
  /** Caps on the device's limits. */
  limits?: Partial<Limits>;
  /** The module's address or bytes, if it is not beside the script. */
  wasm?: URL | BufferSource;
}

const PRESET_POWER: Record<string, GPUPowerPreference> = { mobile: "low-power", desktop: "high-performance" };

async function findDevice(options: InitOptions): Promise<{ device?: GPUDevice; owner?: GPU; fallback?: string }> {
  const { device = "auto", gpu = globalThis.navigator?.gpu, preset = "auto" } = options;
  if (typeof device === "object") return { device };
  choice("device", ["auto", "gpu", "cpu"], device);
  if (device === "cpu") return {};
  try {
    return { device: await requestDevice(gpu, options.power ?? PRESET_POWER[preset]), owner: gpu };
  } catch (cause) {
    if (device === "gpu") throw cause;
    console.warn(`tenweft is using the CPU: ${messageOf(cause)}`);
    return { fallback: messageOf(cause) };
  }
}

async function open(core: Core, device: string, { preset = "auto", limits = {} }: InitOptions): Promise<number> {
  const caps = [
    limits.maxBufferBytes, limits.maxBindingBytes, limits.maxWorkgroups,
    limits.maxInvocations, limits.maxWorkgroupBytes, limits.maxStorageBuffers,
  ].map((cap) => cap ?? 0);
  const names = [device, preset].map((name) => core.allocString(name));
  const fields = core.allocBytes(struct("iilliiiiii", names[0], 0, ...caps, 1, names[1]));
  const out = core.malloc(4);
  await core.awaitFuture(core.exports.tnw_open_async(fields, out));
  const handle = core.view.getUint32(out, true);
  for (const pointer of [...names, fields, out]) core.free(pointer);
  return handle;
}

/** Opens a context, on which new tensors are made from now on. Each has a core of its own. */
export async function init(options: InitOptions = {}): Promise<Context> {
  const { device, owner, fallback } = await findDevice(options);
  try {
    const core = await loadCore({ wasm: options.wasm, device });
    const handle = await open(core, device ? "gpu" : "cpu", options);
    return use(new Context(core, handle, device, fallback, owner));
  } catch (error) {
    if (owner) device?.destroy();
    throw error;
  }
}
