// A device, with its settings and counters, and the way into its core.
import { BOOLEAN, checked, checkMethods, COUNT, COUNT32, fields, instanceOf, oneOf } from "../core/arguments.js";
import { CoreError, type Core } from "../core/core.js";
import * as abi from "../generated/abi.js";
import type { Limits } from "./init.js";
import { int64, unpack } from "../core/marshal.js";

export type Stats = abi.Stats;

const KINDS = {
  [abi.DEVICE_KIND.discrete_gpu]: "discrete",
  [abi.DEVICE_KIND.integrated_gpu]: "integrated",
  [abi.DEVICE_KIND.other_gpu]: "other",
  [abi.DEVICE_KIND.software_gpu]: "software",
  [abi.DEVICE_KIND.cpu]: "cpu",
} as const;

export interface DeviceInfo {
  name: string;
  driver: string;
  api: string;
  kind: (typeof KINDS)[keyof typeof KINDS];
  /** Those in force. */
  limits: Limits;
  features: { f16: boolean; subgroups: boolean; timestamps: boolean };
  /** Whether f16 products run on matrix units. */
  hasMatrixUnits: boolean;
  /** Their shape, or why they are not in use. */
  matrixNote: string;
}

export interface Settings {
  /** Off, every op is a kernel of its own. */
  fusion?: boolean;
  /** With "half", f32, bf16 and quantised products on matrix units round their operands to f16. "full" at first. */
  precision?: "full" | "half";
  /** On, products with block-quantised weights may round their activations to int8. Off at first. */
  int8Activations?: boolean;
  pipelineCacheSize?: number;
  /** The most bytes of idle buffers to keep for reuse. */
  poolBytes?: number;
  /** The most bytes for tensors; 0 sets no limit. */
  memoryBudget?: number;
}

/** Strings and arrays are copied into the core for the length of the call. */
export type Argument = number | bigint | boolean | string | ArrayBufferView;

let opened = 0;

/** An open device, on which tensors live. `init` makes one. */
export class Context implements Disposable {
  /** @internal */
  readonly id = ++opened;
  readonly backend: "gpu" | "cpu";
  readonly info: DeviceInfo;
  /** @internal Set while the core calls back inside a scope of its own, which then owns the results of calls. */
  inCoreScope = false;
  /** @internal Set by `tuning.setOnFirstUse`. It is shown what is about to be evaluated, and never rejects. */
  tuneFirst: ((handles: number[]) => Promise<void> | undefined) | undefined;
  /** @internal Kept here because it changes results, so recordings are keyed by it. */
  precision = "full";
  /**
   * @internal Frees the resources that were forgotten. A registry holds what it is to call, so one
   * for all contexts would keep each alive that holds a resource, such as its default generator.
   */
  readonly finalisers = new FinalizationRegistry<() => void>((release) => release());
  #handle: number;

  /** @internal Made by `init`. */
  constructor(
    /** @internal */
    readonly core: Core,
    handle: number,
    readonly device?: GPUDevice,
    /** Why there is no GPU, if "auto" took the CPU. */
    readonly fallback?: string,
    /** @internal Set if the device is ours to destroy. In Node, a device dies with its GPU object. */
    private readonly owner?: GPU,
  ) {
    this.#handle = handle;
    this.backend = device ? "gpu" : "cpu";
    this.info = readInfo(core, this.call("context_device", handle));
    this.call("require_watch", handle, true);
  }

  /** @internal */
  get [Symbol.toStringTag](): string {
    return "Context";
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return `Context(${this.#handle ? `${this.backend}: ${this.info.name}` : "closed"})`;
  }

  /** @internal Its address in the core. */
  get handle(): number {
    if (!this.#handle) throw new Error("the context is closed");
    return this.#handle;
  }

  /** @internal Calls the C function tnw_`name`. */
  call(name: string, ...args: Argument[]): number {
    const { core } = this;
    const copies: number[] = [];
    const pass = (arg: Argument) => {
      if (typeof arg === "string") copies.push(core.allocString(arg));
      else if (typeof arg === "object") copies.push(core.allocBytes(new Uint8Array(arg.buffer, arg.byteOffset, arg.byteLength)));
      else return arg;
      return copies[copies.length - 1];
    };
    try {
      return core.exports[`tnw_${name}`](...args.map(pass));
    } finally {
      for (const copy of copies) core.free(copy);
    }
  }

  /** @internal The same for one that gives a status, which it throws. */
  check(name: string, ...args: Argument[]): void {
    const code = this.call(name, ...args);
    if (code) throw this.lastError(code);
  }

  /** @internal */
  lastError(code: number): CoreError {
    return new CoreError(code, this.text(this.call("last_error", this.handle)));
  }

  /** @internal */
  text(pointer: number): string {
    return this.core.readString(pointer);
  }

  /** @internal For a long loop, which on the CPU may never have to wait, and so would freeze the page. */
  async giveWay(): Promise<void> {
    if (!this.device) await this.core.turns.giveWay();
  }

  /** Resolves when all work evaluated so far has finished. */
  async synchronize(): Promise<void> {
    await this.core.awaitFuture(this.call("synchronize_async", this.handle));
  }

  /** Counts of the work done and of the memory in use. */
  stats(): Stats {
    return unpack(this.core, abi.STATS, this.call("context_stats", this.handle));
  }

  /** Zeroes the counters, and lowers `bytesPeak` to `bytesLive`. */
  resetStats(): void {
    this.call("reset_stats", this.handle);
  }

  /** Changes the settings that are given. */
  configure({ fusion, precision, int8Activations, pipelineCacheSize, poolBytes, memoryBudget }: Settings): void {
    const [pool, budget] = [poolBytes, memoryBudget].map((bytes) => int64(bytes ?? 0)); // These may throw.
    if (fusion !== undefined) this.call("set_fusion", this.handle, fusion);
    if (precision !== undefined) this.check("set_precision", this.handle, abi.PRECISION[precision]);
    if (int8Activations !== undefined) this.call("set_int8_activations", this.handle, int8Activations);
    this.precision = precision ?? this.precision;
    if (pipelineCacheSize !== undefined) this.call("set_pipeline_cache_size", this.handle, pipelineCacheSize);
    if (poolBytes !== undefined) this.call("set_pool_bytes", this.handle, pool);
    if (memoryBudget !== undefined) this.call("set_memory_budget", this.handle, budget);
  }

  /** Frees the idle buffers. */
  clearPool(): void {
    this.call("clear_pool", this.handle);
  }

  /** Drops the compiled pipelines. Kernels and compiled functions keep theirs. */
  clearPipelineCache(): void {
    this.call("clear_pipeline_cache", this.handle);
  }

  /** Frees the device memory of its tensors, and destroys the device too, unless it is the caller's. Await reads first. */
  close(): void {
    if (!this.#handle) return;
    this.call("close", this.#handle);
    this.#handle = 0;
    this.core.turns.stop();
    this.core.destroyBuffers();
    if (this.owner) this.device?.destroy();
    if (active === this) active = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** @internal */
export const CONTEXT = instanceOf("a context", Context);
const SETTINGS = fields({
  fusion: BOOLEAN, precision: oneOf("full", "half"), int8Activations: BOOLEAN,
  pipelineCacheSize: COUNT32, poolBytes: COUNT, memoryBudget: COUNT,
});

checkMethods(Context, { synchronize: {}, stats: {}, resetStats: {}, configure: { settings: SETTINGS }, clearPool: {}, clearPipelineCache: {} });

function readInfo(core: Core, at: number): DeviceInfo {
  const info = unpack(core, abi.DEVICE_INFO, at);
  const { name, driver, api, maxBufferBytes, maxBindingBytes, maxWorkgroups, maxInvocations, maxWorkgroupBytes, maxStorageBuffers } = info;
  return {
    name, driver, api,
    kind: KINDS[info.kind as keyof typeof KINDS],
    limits: { maxBufferBytes, maxBindingBytes, maxWorkgroups, maxInvocations, maxWorkgroupBytes, maxStorageBuffers },
    features: { f16: info.hasF16, subgroups: info.hasSubgroups, timestamps: info.hasTimestamps },
    hasMatrixUnits: info.hasMatrixUnits,
    matrixNote: info.matrixNote,
  };
}

let active: Context | undefined;

/** The context on which new tensors are made. */
export const current = checked("current", {}, (): Context => {
  if (!active) throw new Error("no context is open: await init() first");
  return active;
});

/** Makes `context` the current one. */
export const use = checked("use", { context: CONTEXT }, (context: Context): Context => {
  void context.handle; // It throws if the context is closed.
  return (active = context);
});

/** Resolves when all work evaluated so far has finished. */
export const synchronize = checked("synchronize", { "context?": CONTEXT }, (context: Context = current()) => context.synchronize());
/** Counts of the work done and of the memory in use. */
export const stats = checked("stats", { "context?": CONTEXT }, (context: Context = current()) => context.stats());
/** Changes the settings that are given. */
export const configure = checked("configure", { settings: SETTINGS, "context?": CONTEXT },
  (settings: Settings, context: Context = current()) => context.configure(settings));
