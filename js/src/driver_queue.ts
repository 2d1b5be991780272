/**
 * One context's ordered line to the device. WebGPU reports errors late, when more work may rest on
 * the failed call, so the first error fails the context and no result passes an unchecked call.
 */
import { Batch, type Stamps } from "./driver_batch.js";
import { CoreError, DEVICE, MEMORY, messageOf } from "./driver_error.js";

export const USAGE = {
  storage: 0x80 | 0x04 | 0x08, // STORAGE, COPY_SRC, COPY_DST
  uniform: 0x40 | 0x08, // UNIFORM, COPY_DST
  staging: 0x01 | 0x08, // MAP_READ, COPY_DST
  resolve: 0x200 | 0x04, // QUERY_RESOLVE, COPY_SRC
};
const MAP_READ = 1;

/** Takes the mapped bytes, or nothing if the context has failed. */
type Receiver = (data?: ArrayBuffer) => void;

interface Waiter {
  staging: GPUBuffer;
  bytes: number;
  receive: Receiver;
  ready: boolean;
}

export class Queue {
  batch: Batch;
  stamps: Stamps | undefined;
  /** Set while steps wait for a compile. */
  backlog: Promise<void> | undefined;
  #checked: Promise<unknown> = Promise.resolve();
  #onFailure: ((error: CoreError) => void) | undefined;
  readonly #waiters: Waiter[] = [];
  readonly #probes: GPUBuffer[] = [];

  constructor(
    readonly device: GPUDevice,
    onFailure: (error: CoreError) => void,
  ) {
    this.batch = new Batch(device);
    this.#onFailure = onFailure;
  }

  fail(error: CoreError): void {
    const report = this.#onFailure;
    this.#onFailure = undefined;
    report?.(error);
    this.#deliver();
  }

  /** Runs `call` in error scopes, which close at once as the device may be shared. */
  guard<T>(call: () => T): T {
    this.device.pushErrorScope("validation");
    this.device.pushErrorScope("internal");
    this.device.pushErrorScope("out-of-memory");
    try {
      return call();
    } finally {
      const scopes = [MEMORY, DEVICE, DEVICE].map((code) => this.#pop(code));
      // In order, so that the cause is reported and not an error that follows from it.
      this.#checked = Promise.all([this.#checked, ...scopes]).then(([, ...errors]) => {
        for (const error of errors) if (error) this.fail(error);
      });
    }
  }

  async #pop(code: number): Promise<CoreError | null> {
    const error = await this.device.popErrorScope().catch(lost);
    if (!error || error instanceof CoreError) return error;
    const what = code === MEMORY ? "out of device memory" : "the device refused work";
    return new CoreError(code, `${what}: ${error.message}`);
  }

  /** Runs `step` after the earlier ones and after `compiles`: at once if it can. */
  enqueue(step: () => void, compiles: Promise<void>[] = []): void {
    if (!this.backlog && !compiles.length) {
      this.#attempt(step);
      return;
    }
    const backlog = Promise.all([this.backlog, ...compiles]).then(() => {
      if (this.backlog === backlog) this.backlog = undefined;
      this.#attempt(step);
    });
    this.backlog = backlog;
  }

  #attempt(step: () => void): void {
    try {
      step();
    } catch (cause) {
      const code = cause instanceof CoreError ? cause.code : DEVICE;
      const error = new CoreError(code, messageOf(cause));
      // Failing calls back into C, which may be our caller. No later waiter can pass this.
      this.#checked = this.#checked.then(() => {
        this.fail(error);
      });
    }
  }

  write(buffer: GPUBuffer, offset: number, data: Uint8Array<ArrayBuffer>): void {
    const kept = this.backlog ? data.slice() : data;
    this.enqueue(() => {
      this.device.queue.writeBuffer(buffer, offset, kept);
    });
  }

  submit(): void {
    const batch = this.batch;
    this.batch = new Batch(this.device);
    const pending = [...batch.pipelines].filter((p) => !p.handle);
    this.enqueue(
      () => {
        try {
          if (!batch.empty) this.guard(batch.submit.bind(batch));
        } finally {
          for (const object of batch.garbage) object.destroy();
        }
      },
      pending.map((p) => p.compiled),
    );
  }

  /** Frees device memory once no recorded work needs it, without waiting for the collector. */
  discard(object: { destroy(): unknown }): void {
    if (this.batch.empty) this.enqueue(() => object.destroy());
    else this.batch.garbage.push(object);
  }

  download(staging: GPUBuffer, bytes: number, receive: Receiver): void {
    const waiter = { staging, bytes, receive, ready: false };
    this.#waiters.push(waiter);
    this.enqueue(() => {
      if (this.#waiters.includes(waiter)) void this.#map(waiter);
    });
  }

  /** By a mapping, as `onSubmittedWorkDone` also resolves on a lost device. */
  whenIdle(receive: Receiver): void {
    const probe = this.#probes.pop() ?? this.device.createBuffer({ size: 4, usage: USAGE.staging });
    // A command, not a write: a write to an idle buffer may skip the queue.
    this.batch.add((encoder) => {
      encoder.clearBuffer(probe);
    });
    this.submit();
    this.download(probe, 4, (data) => {
      this.#probes.push(probe);
      receive(data);
    });
  }

  async #map(waiter: Waiter): Promise<void> {
    const checked = this.#checked;
    const error = await this.guard(() => waiter.staging.mapAsync(MAP_READ, 0, waiter.bytes)).catch(
      lost,
    );
    await checked;
    waiter.ready = true;
    if (error && this.#waiters.includes(waiter)) this.fail(error);
    this.#deliver();
  }

  #deliver(): void {
    for (let first; (first = this.#waiters[0]);) {
      if (this.#onFailure && !first.ready) return;
      this.#waiters.shift();
      const data = this.#onFailure && this.#take(first);
      first.receive(data);
    }
  }

  /** Copies, since the receiver may use the buffer again before it returns. */
  #take({ staging, bytes }: Waiter): ArrayBuffer | undefined {
    try {
      const data = staging.getMappedRange(0, bytes).slice(0);
      staging.unmap();
      return data;
    } catch (cause) {
      this.#onFailure?.(lost(cause));
      this.#onFailure = undefined;
      return undefined;
    }
  }

  /** Gives up the newest wait, which is that of a call that wants to block. */
  abandon(): void {
    const waiter = this.#waiters.pop();
    waiter?.staging.unmap();
    waiter?.receive();
  }

  close(): void {
    this.#onFailure = undefined;
    const garbage = [...this.batch.garbage, ...this.#probes];
    this.enqueue(() => {
      for (const object of garbage) object.destroy();
    });
  }
}

export function lost(cause: unknown): CoreError {
  return new CoreError(DEVICE, `the device is lost: ${messageOf(cause)}`);
}
