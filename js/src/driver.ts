/** The imports of src/gpu/driver_web.h. C knows a WebGPU object by a number. */
import type { Heap } from "./core_heap.js";
import type { Bindings } from "./driver_batch.js";
import type { CoreError } from "./driver_error.js";
import { Pipeline } from "./driver_pipeline.js";
import { Queue, USAGE, lost } from "./driver_queue.js";

/** In the order of `twi_usage`. */
const USAGES = [USAGE.storage, USAGE.uniform, USAGE.staging];
const WINDOW_BYTES = 24;
const NAME_BYTES = 256;

interface Callbacks {
  twi_web_failure(driver: number, code: number): number;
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
  readonly #compiling = new Set<Pipeline>();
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

  async settled(): Promise<void> {
    const pipelines = [...this.#compiling];
    const backlogs = [...this.#queues.values()].flatMap((q) => q.backlog ?? []);
    await Promise.all([...pipelines.map((p) => p.compiled), ...backlogs]);
    for (const { error } of pipelines) if (error) throw error;
  }

  lend(buffer: GPUBuffer): number {
    const handle = this.#add(buffer);
    queueMicrotask(() => this.#objects.delete(handle));
    return handle;
  }

  bufferOf(handle: number): GPUBuffer {
    return this.#objects.get(handle) as GPUBuffer;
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
    this.#heap.writeString(model || "WebGPU", name, NAME_BYTES);
    this.#heap.writeString(description, about, NAME_BYTES);
    new Float64Array(this.#heap.u8.buffer, facts).set([
      limits.maxBufferSize,
      limits.maxStorageBufferBindingSize,
      limits.maxComputeWorkgroupsPerDimension,
      Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      limits.maxComputeWorkgroupStorageSize,
      limits.maxStorageBuffersPerShaderStage,
      Number(features.has("shader-f16")),
      Number(features.has("subgroups")),
      Number(features.has("timestamp-query")),
      Number(/swiftshader|llvmpipe|warp/i.test(model + description)),
    ]);
    return true;
  }

  #open(driver: number, device: GPUDevice): void {
    const queue = new Queue(device, (error: CoreError) => {
      const message = this.#c.twi_web_failure(driver, error.code);
      this.#heap.writeString(error.message, message, 1024);
    });
    this.#queues.set(driver, queue);
    watchForLoss(device, new WeakRef(queue));
  }

  #objectImports(): Record<string, Import> {
    return {
      create_buffer: (driver, kind, size) => {
        const queue = this.#queue(driver);
        const usage = USAGES[kind] ?? 0;
        return this.#add(queue.guard(() => queue.device.createBuffer({ size, usage })));
      },
      destroy_buffer: (driver, handle) => {
        this.#queue(driver).discard(this.bufferOf(handle));
        this.#objects.delete(handle);
      },
      create_pipeline: this.#createPipeline.bind(this),
      create_bindings: this.#createBindings.bind(this),
      buffer_size: (handle) => this.bufferOf(handle).size,
      buffer_usage: (handle) => this.bufferOf(handle).usage,
      retain: (handle) => this.#add(this.#objects.get(handle)),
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
    this.#compiling.add(pipeline);
    void pipeline.compiled.then(() => {
      this.#compiling.delete(pipeline);
      if (pipeline.error && this.#queues.get(driver) === queue)
        this.#c.twi_web_forget_pipelines(driver);
    });
    return this.#add(pipeline);
  }

  #createBindings(pipeline: number, windows: number, count: number): number {
    const { view } = this.#heap;
    const entries = Array.from({ length: count }, (_, binding) => {
      const at = windows + binding * WINDOW_BYTES;
      const buffer = this.bufferOf(view.getInt32(at, true));
      const offset = Number(view.getBigInt64(at + 8, true));
      const size = Number(view.getBigInt64(at + 16, true));
      return { binding, resource: { buffer, offset, size } };
    });
    const { layout } = this.#objects.get(pipeline) as Pipeline;
    return this.#add({ descriptor: { layout, entries } } satisfies Bindings);
  }

  #workImports(): Record<string, Import> {
    return {
      write: (driver, buffer, offset, data, bytes) => {
        const source = this.#heap.u8.subarray(data, data + bytes);
        this.#queue(driver).write(this.bufferOf(buffer), offset, source);
      },
      dispatch: (driver, pipeline, bindings, offset, x, y, z) => {
        const { batch, stamps } = this.#queue(driver);
        batch.dispatch(
          {
            pipeline: this.#objects.get(pipeline) as Pipeline,
            bindings: this.#objects.get(bindings) as Bindings,
            offset,
            groups: [x, y, z],
          },
          stamps,
        );
      },
      copy: (driver, from, fromOffset, to, toOffset, bytes) => {
        const [source, target] = [this.bufferOf(from), this.bufferOf(to)];
        this.#queue(driver).batch.add((encoder) => {
          encoder.copyBufferToBuffer(source, fromOffset, target, toOffset, bytes);
        });
      },
      submit: (driver) => {
        this.#queue(driver).submit();
      },
      download: this.#download.bind(this),
      when_idle: (driver, call, user) => {
        this.#queue(driver).whenIdle((data) => {
          this.#c.twi_web_complete(driver, call, user, Boolean(data));
        });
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
    this.#queue(driver).download(this.bufferOf(staging), padded, (data) => {
      if (data) this.#heap.u8.set(new Uint8Array(data, 0, bytes), out);
      this.#c.twi_web_complete(driver, call, user, Boolean(data));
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
        const target = this.bufferOf(staging);
        this.#queue(driver).batch.add((encoder) => {
          encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
          encoder.copyBufferToBuffer(resolved, 0, target, 0, count * 8);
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

/** Weakly, or the caller's device would keep every instance that it ever served. */
function watchForLoss(device: GPUDevice, queue: WeakRef<Queue>): void {
  void device.lost.then((info) => queue.deref()?.fail(lost(info)));
}
