// Opening a context.
import { checked, COUNT, COUNT32, either, fields, kind, OBJECT, oneOf, STRING, tagOf } from "../core/arguments.js";
import * as abi from "../generated/abi.js";
import { Context, use } from "./context.js";
import { loadCore, type Core } from "../core/core.js";
import { requestDevice } from "../driver/device.js";
import { messageOf } from "../core/error.js";
import { pack, POINTER_BYTES } from "../core/marshal.js";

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
  /** "auto" is a hardware GPU, else the CPU. "gpu" takes a software one too, or rejects. Your own device is never destroyed. */
  device?: "auto" | "gpu" | "cpu" | GPUDevice;
  /** In place of navigator.gpu: in Node, `create([])` from the webgpu package. */
  gpu?: GPU;
  preset?: "auto" | "portable" | "mobile" | "desktop";
  power?: GPUPowerPreference;
  /** Caps on the device's limits. */
  limits?: Partial<Limits>;
  /** The module's address or bytes, if it is not beside the script. */
  wasm?: string | URL | BufferSource;
}

const OPTIONS = fields({
  device: either(oneOf("auto", "gpu", "cpu"), kind("a GPUDevice", (value) => OBJECT.test(value) && "queue" in (value as object))),
  gpu: either(OBJECT, oneOf(null)),
  preset: STRING,
  power: oneOf("low-power", "high-performance"),
  limits: fields({
    maxBufferBytes: COUNT, maxBindingBytes: COUNT, maxWorkgroups: COUNT32,
    maxInvocations: COUNT32, maxWorkgroupBytes: COUNT32, maxStorageBuffers: COUNT32,
  }),
  wasm: kind("a URL, a path or bytes", (value) => ArrayBuffer.isView(value) || ["String", "URL", "ArrayBuffer"].includes(tagOf(value))),
});

const PRESET_POWER: Record<string, GPUPowerPreference> = { mobile: "low-power", desktop: "high-performance" };

async function findDevice(options: InitOptions): Promise<{ device?: GPUDevice; owner?: GPU; fallback?: string }> {
  const { device = "auto", gpu = globalThis.navigator?.gpu, preset = "auto" } = options;
  if (typeof device === "object") return { device };
  if (device === "cpu") return {};
  try {
    return { device: await requestDevice(gpu, device === "gpu", options.power ?? PRESET_POWER[preset]), owner: gpu };
  } catch (cause) {
    if (device === "gpu") throw cause;
    console.warn(`tenweft is using the CPU: ${messageOf(cause)}`);
    return { fallback: messageOf(cause) };
  }
}

async function open(core: Core, device: string, { preset = "auto", limits = {} }: InitOptions): Promise<number> {
  const names = [device, preset].map((name) => core.allocString(name));
  const settings = core.allocBytes(pack(abi.OPTIONS, { ...limits, device: names[0], preset: names[1], threads: 1 }));
  const out = core.malloc(POINTER_BYTES);
  await core.awaitFuture(core.exports.tnw_open_async(settings, out));
  const handle = core.view.getUint32(out, true);
  for (const pointer of [...names, settings, out]) core.free(pointer);
  return handle;
}

/** Opens a context, on which new tensors are made from now on. Each has a core of its own. */
export const init = checked("init", { "options?": OPTIONS }, async (options: InitOptions = {}): Promise<Context> => {
  const { device, owner, fallback } = await findDevice(options);
  try {
    const core = await loadCore({ wasm: options.wasm, device });
    const handle = await open(core, device ? "gpu" : "cpu", options);
    return use(new Context(core, handle, device, fallback, owner));
  } catch (error) {
    if (owner) device?.destroy();
    throw error;
  }
});
