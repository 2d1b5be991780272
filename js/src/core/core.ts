/** One instance of the C library: its exports, its memory, and the bridges to JavaScript. */
import { Driver } from "../driver/driver.js";
import type { Validation } from "../driver/buffer.js";
import { CoreError, VALUE } from "./error.js";
import { Heap } from "./heap.js";
import { Turns } from "./turns.js";
import { compile, hostImports, wrapFunction } from "./wasm.js";

export { CoreError };

export interface CoreOptions {
  /** By default, `tenweft.wasm` beside this file. */
  wasm?: string | URL | BufferSource | undefined;
  /** Shown to the library as adapter 0. Without it there is no adapter. It is never destroyed. */
  device?: GPUDevice | undefined;
}

/** A C function. An `int64_t` is a bigint, and a pointer that comes back is never negative. */
export type CFunction = (...args: (number | bigint | boolean)[]) => number;

export type Exports = Record<`tnw_${string}`, CFunction> & {
  memory: WebAssembly.Memory;
  __indirect_function_table: WebAssembly.Table;
  twi_web_is_unchecked: CFunction;
  twi_web_work: CFunction;
  malloc: (bytes: number) => number;
  free: (pointer: number) => void;
};

type FutureExports = Record<`tnw_future_${"then" | "status" | "error" | "release"}`, CFunction>;

export class Core extends Heap {
  readonly turns: Turns;
  readonly #driver: Driver;
  readonly #freeSlots: number[] = [];
  readonly #awaited = new Map<number, () => void>();
  readonly #onFuture: number;
  #ticket = 0;

  constructor(
    readonly exports: Exports,
    driver: Driver,
  ) {
    super(exports);
    this.#driver = driver;
    this.turns = new Turns(exports.twi_web_work);
    this.#onFuture = this.callback((_future: number, ticket: number) => {
      this.#awaited.get(ticket)?.();
      this.#awaited.delete(ticket);
    }, "vii");
  }

  /**
   * A C function pointer, until `releaseCallback`. The signature has a letter for the result, then
   * one for each argument: `v` void, `i` 32 bits, `j` 64 bits, `f` float, `d` double. `fn` must not
   * throw, as C cannot unwind.
   */
  callback(fn: (...args: never[]) => unknown, signature: string): number {
    const table = this.exports.__indirect_function_table;
    const slot = this.#freeSlots.pop() ?? table.grow(1);
    table.set(slot, wrapFunction(fn, signature));
    return slot;
  }

  releaseCallback(pointer: number): void {
    this.exports.__indirect_function_table.set(pointer, null);
    this.#freeSlots.push(pointer);
  }

  /** Resolves when a future that stays the caller's has succeeded or failed. `onEnd` is called synchronously then. */
  completion(future: number, onEnd?: () => void): Promise<void> {
    const c = this.exports as Exports & FutureExports;
    const ticket = (this.#ticket = (this.#ticket + 1) | 0);
    return new Promise<void>((resolve) => {
      this.#awaited.set(ticket, () => resolve(onEnd?.()));
      if (c.tnw_future_then(future, this.#onFuture, ticket)) {
        this.#awaited.delete(ticket);
        throw new CoreError(VALUE, "the future is NULL, or is awaited already");
      }
    });
  }

  /** Takes over a `tnw_future` and releases it. Rejects with a `CoreError`. `onEnd` is called synchronously when it completes. */
  awaitFuture(future: number, onEnd?: () => void): Promise<void> {
    return this.takeFromFuture(future, () => undefined, onEnd);
  }

  /** The same, and resolves to what `take` gives. That is called after a success, before the release. */
  async takeFromFuture<T>(future: number, take: () => T, onEnd?: () => void): Promise<T> {
    const c = this.exports as Exports & FutureExports;
    await this.completion(future, onEnd);
    try {
      const code = c.tnw_future_status(future);
      if (code) throw new CoreError(code, this.readString(c.tnw_future_error(future)));
      return take();
    } finally {
      c.tnw_future_release(future);
    }
  }

  /** Goes up whenever work is dropped. */
  get failures(): number {
    return this.#driver.failures;
  }

  /** The pipeline that was made last. */
  get latestPipeline(): Validation | undefined {
    return this.#driver.pipeline;
  }

  /** Resolves once the pending compiles are over, and the work so far is on the device's queue. */
  ready(): Promise<void> {
    return this.#driver.ready();
  }

  /** Frees the device memory of the tensors that outlive their context. */
  destroyBuffers(): void {
    this.#driver.destroyBuffers();
  }

  /** A handle for one call of `tnw_from_buffer`, in this task. With a `refusal` to wait for, the buffer must stay as it is until `ready`. */
  wrapBuffer(buffer: GPUBuffer, refusal?: Promise<CoreError | undefined>): number {
    return this.#driver.lend(buffer, refusal);
  }

  /** The buffer behind a handle from `tnw_to_buffer`. It rejects if the work for it failed. */
  bufferOf(handle: number): Promise<GPUBuffer> {
    return this.#driver.bufferOf(handle);
  }
}

export async function loadCore(options: CoreOptions = {}): Promise<Core> {
  const module = await compile(options.wasm ?? new URL("./tenweft.wasm", import.meta.url));
  const driver = new Driver(options.device);
  const instance = await WebAssembly.instantiate(module, {
    gpu: driver.imports(),
    ...hostImports((pointer) => core.readString(pointer), () => void core.turns.wake()),
  });
  const exports = instance.exports;
  (exports["_initialize"] as () => void)();
  const core: Core = new Core(exports as Exports, driver);
  driver.attach(core, exports);
  return core;
}
