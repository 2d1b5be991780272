/** The imports of src/gpu/driver/web/web.h. C knows a WebGPU object by a number. */
import type { Heap } from "../core/heap.js";
import { pack, unpack } from "../core/marshal.js";
import * as abi from "../generated/abi.js";
import { isSoftware, MATRICES, unitSizeOf } from "./device.js";
import type { Bindings } from "./batch.js";
import { errorOf, lost, trackValidation, USAGE, type Allocation, type Contents } from "./buffer.js";
import { CoreError } from "../core/error.js";
import { Pipeline } from "./pipeline.js";
import { MAP_READ, Queue } from "./queue.js";

const USAGES: Record<number, number> = {
  [abi.USAGE.storage]: USAGE.storage,
  [abi.USAGE.uniform]: USAGE.uniform,
  [abi.USAGE.staging]: USAGE.staging,
};

interface Callbacks {
  twi_web_failure(driver: number, code: number, lasting: boolean): number;
  twi_web_forget_buffers(driver: number): void;
  twi_web_forget_pipelines(driver: number): void;
  twi_web_complete(driver: number, call: number, user: number, ok: boolean): void;
}

interface Queries {
  querySet: GPUQuerySet;
  resolved: GPUBuffer;
}

type Import = (...args: number[]) => unknown;

export class Driver {
  readonly #device: GPUDevice | undefined;
  readonly #objects = new Map<number, unknown>();
  /** By the address of the `twi_driver`. */
  readonly #queues = new Map<number, Queue>();
  readonly #compiling = new Set<Promise<unknown>>();
  /** The pipeline that was made last. */
  pipeline: Pipeline | undefined;
  #lastHandle = 0;
  #heap!: Heap;
  #c!: Callbacks;

  constructor(device: GPUDevice | undefined) {
    this.#device = device;
  }

  attach(heap: Heap, exports: WebAssembly.Exports): void {
    this.#heap = heap;
    this.#c = exports as unknown as Callbacks;
  }

  async ready(): Promise<void> {
    const queued = [...this.#queues.values()].flatMap((q) => [q.backlog, ...q.allocating]);
    await Promise.all([...this.#compiling, ...queued]);
  }

  get failures(): number {
    let count = 0;
    for (const queue of this.#queues.values()) count += queue.failures;
    return count;
  }

  destroyBuffers(): void {
    const owned = ([...this.#objects.values()] as Partial<Contents>[]).filter((object) => object.allocation && !object.borrowed);
    for (const queue of this.#queues.values()) queue.close(owned.map(({ allocation }) => allocation!.buffer));
  }

  lend(buffer: GPUBuffer, refusal?: Promise<CoreError | undefined>): number {
    const allocation: Allocation = { buffer };
    if (refusal) void trackValidation(allocation, refusal);
    const handle = this.#add({ allocation, borrowed: !refusal } satisfies Contents);
    queueMicrotask(() => this.#objects.delete(handle));
    return handle;
  }

  async bufferOf(handle: number): Promise<GPUBuffer> {
    const contents = this.#contents(handle);
    await this.ready();
    const error = errorOf(contents);
    if (error) throw error;
    return contents.allocation.buffer;
  }

  #contents(handle: number): Contents {
    return this.#objects.get(handle) as Contents;
  }

  #buffer(handle: number): GPUBuffer {
    return this.#contents(handle).allocation.buffer;
  }

  #allocate(driver: number, size: number, usage: number): Contents {
    return this.#queue(driver).allocate(size, usage, () => this.#c.twi_web_forget_buffers(driver));
  }

  /** Gives the buffer clean contents, and asks for its memory again if that was refused. */
  #renew(driver: number, handle: number): boolean {
    const { allocation } = this.#contents(handle);
    const { buffer, error } = allocation;
    this.#objects.set(handle, error ? this.#allocate(driver, buffer.size, buffer.usage) : { allocation });
    return Boolean(error);
  }

  /** The contents to copy into. A staging buffer is reused, so its last transfer's error is cleared. */
  #target(driver: number, handle: number): Contents {
    if (this.#buffer(handle).usage & MAP_READ) this.#renew(driver, handle);
    return this.#contents(handle);
  }

  #report(driver: number, error: CoreError, lasting: boolean): void {
    this.#heap.writeString(error.message, this.#c.twi_web_failure(driver, error.code, lasting), abi.ERROR_MESSAGE_BYTES);
  }

  #complete(driver: number, call: number, user: number, data?: ArrayBuffer | CoreError): void {
    if (data instanceof CoreError) this.#report(driver, data, false);
    this.#c.twi_web_complete(driver, call, user, Boolean(data));
  }

  #add(object: unknown): number {
    do this.#lastHandle = (this.#lastHandle % 0x7fffffff) + 1;
    while (this.#objects.has(this.#lastHandle));
    this.#objects.set(this.#lastHandle, object);
    return this.#lastHandle;
  }

  #queue(driver: number): Queue {
    const queue = this.#queues.get(driver);
    if (!queue) throw new Error("the driver is not open");
    return queue;
  }

  imports(): Record<string, Import> {
    return {
      ...this.#deviceImports(),
      ...this.#objectImports(),
      ...this.#workImports(),
      ...this.#timerImports(),
    };
  }

  #deviceImports(): Record<string, Import> {
    return {
      describe: (name, about, facts) => this.#describe(name, about, facts),
      open: (driver) => {
        if (this.#device) this.#open(driver, this.#device);
      },
      close: (driver) => {
        this.#queues.get(driver)?.close();
        this.#queues.delete(driver);
      },
    };
  }

  #describe(name: number, about: number, facts: number): boolean {
    if (!this.#device) return false;
    const { limits, features } = this.#device;
    const info = (this.#device as Partial<GPUDevice>).adapterInfo;
    const model = [info?.vendor, info?.architecture, info?.device].join(" ").trim();
    const description = info?.description ?? "";
    this.#heap.writeString(model || "WebGPU", name, abi.ADAPTER_NAME_BYTES);
    this.#heap.writeString(description, about, abi.ADAPTER_DRIVER_BYTES);
    this.#heap.u8.set(pack(abi.JS_FACTS, {
      bufferBytes: limits.maxBufferSize,
      bindingBytes: limits.maxStorageBufferBindingSize,
      workgroups: limits.maxComputeWorkgroupsPerDimension,
      invocations: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      workgroupBytes: limits.maxComputeWorkgroupStorageSize,
      storageBuffers: limits.maxStorageBuffersPerShaderStage,
      f16: features.has("shader-f16"),
      subgroups: features.has("subgroups"),
      timestamps: features.has("timestamp-query"),
      software: isSoftware(info),
      matrices: features.has(MATRICES),
      unitSize: unitSizeOf(this.#device),
      minSubgroupSize: info?.subgroupMinSize ?? 0,
      maxSubgroupSize: info?.subgroupMaxSize ?? 0,
    }), facts);
    return true;
  }

  #open(driver: number, device: GPUDevice): void {
    const queue = new Queue(device, (error) => this.#report(driver, error, true));
    this.#queues.set(driver, queue);
    watchForLoss(device, new WeakRef(queue));
  }

  #objectImports(): Record<string, Import> {
    return {
      create_buffer: (driver, kind, size) => this.#add(this.#allocate(driver, size, USAGES[kind] ?? 0)),
      renew_buffer: this.#renew.bind(this),
      destroy_buffer: (driver, handle) => {
        this.#queue(driver).discard(this.#buffer(handle));
        this.#objects.delete(handle);
      },
      create_pipeline: this.#createPipeline.bind(this),
      create_bindings: this.#createBindings.bind(this),
      buffer_size: (handle) => this.#buffer(handle).size,
      buffer_usage: (handle) => this.#buffer(handle).usage,
      release: (handle) => this.#objects.delete(handle),
    };
  }

  #createPipeline(
    driver: number,
    source: number,
    entry: number,
    kinds: number,
    count: number,
    trusted: number,
  ): number {
    const queue = this.#queue(driver);
    const pipeline = new Pipeline(queue.device, {
      code: this.#heap.readString(source),
      entryPoint: this.#heap.readString(entry),
      kinds: [...this.#heap.u8.subarray(kinds, kinds + count)],
      trusted: Boolean(trusted),
    });
    const compiled = pipeline.pending!.then(() => {
      this.#compiling.delete(compiled);
      if (pipeline.error && this.#queues.get(driver) === queue)
        this.#c.twi_web_forget_pipelines(driver);
    });
    this.#compiling.add(compiled);
    return this.#add((this.pipeline = pipeline));
  }

  #createBindings(first: number, count: number): number {
    const windows = Array.from({ length: count }, (_, binding) => {
      const { buffer, offset, bytes } = unpack(this.#heap, abi.WINDOW, first + binding * abi.WINDOW.bytes);
      return { handle: buffer, offset, size: bytes };
    });
    return this.#add({ windows } satisfies Bindings);
  }

  #workImports(): Record<string, Import> {
    return {
      write: (driver, buffer, offset, data, bytes) => {
        const source = this.#heap.u8.subarray(data, data + bytes);
        this.#queue(driver).write(this.#contents(buffer), offset, source);
      },
      dispatch: (driver, pipeline, handle, offset, x, y, z) => {
        const bindings = this.#objects.get(handle) as Bindings;
        const { batch, stamps } = this.#queue(driver);
        batch.dispatch(
          {
            pipeline: this.#objects.get(pipeline) as Pipeline,
            bindings,
            contents: bindings.windows.map((window) => this.#contents(window.handle)),
            offset,
            groups: [x, y, z],
          },
          stamps,
        );
      },
      copy: (driver, from, fromOffset, to, toOffset, bytes) => {
        const [source, target] = [this.#contents(from), this.#target(driver, to)];
        if (source.borrowed) this.#queue(driver).batch.borrowed.set(source, fromOffset + bytes);
        this.#queue(driver).batch.transfer([source], target, (encoder) => {
          encoder.copyBufferToBuffer(source.allocation.buffer, fromOffset, target.allocation.buffer, toOffset, bytes);
        });
      },
      submit: (driver) => {
        this.#queue(driver).submit();
      },
      download: this.#download.bind(this),
      when_idle: (driver, call, user) => {
        this.#queue(driver).whenIdle((data) => this.#complete(driver, call, user, data));
      },
      abandon: (driver) => this.#queues.get(driver)?.abandon(),
    };
  }

  #download(
    driver: number,
    staging: number,
    out: number,
    bytes: number,
    call: number,
    user: number,
  ): void {
    const padded = Math.ceil(bytes / 4) * 4;
    this.#queue(driver).download(this.#contents(staging), padded, (data) => {
      if (data && !(data instanceof CoreError)) this.#heap.u8.set(new Uint8Array(data, 0, bytes), out);
      this.#complete(driver, call, user, data);
    });
  }

  #timerImports(): Record<string, Import> {
    const queries = (handle: number) => this.#objects.get(handle) as Queries;
    return {
      create_queries: (driver, count) => {
        const queue = this.#queue(driver);
        return this.#add(queue.guard(() => createQueries(queue.device, count)));
      },
      destroy_queries: (driver, handle) => {
        this.#queue(driver).discard(queries(handle).querySet);
        this.#queue(driver).discard(queries(handle).resolved);
        this.#objects.delete(handle);
      },
      begin_stamps: (driver, handle, next) => {
        const queue = this.#queue(driver);
        queue.batch.endPass();
        queue.stamps = { querySet: queries(handle).querySet, next };
      },
      end_stamps: (driver) => {
        const queue = this.#queue(driver);
        const next = queue.stamps?.next;
        queue.batch.endPass();
        queue.stamps = undefined;
        return next;
      },
      resolve: (driver, handle, count, staging) => {
        const { querySet, resolved } = queries(handle);
        const target = this.#target(driver, staging);
        this.#queue(driver).batch.transfer([], target, (encoder) => {
          encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
          encoder.copyBufferToBuffer(resolved, 0, target.allocation.buffer, 0, count * 8);
        });
      },
    };
  }
}

function createQueries(device: GPUDevice, count: number): Queries {
  return {
    querySet: device.createQuerySet({ type: "timestamp", count }),
    resolved: device.createBuffer({ size: count * 8, usage: USAGE.resolve }),
  };
}

/** Holds the queue weakly, or a user's device would keep alive every context that was opened on it. */
function watchForLoss(device: GPUDevice, queue: WeakRef<Queue>): void {
  void device.lost.then((info) => queue.deref()?.fail(lost(info)));
}
