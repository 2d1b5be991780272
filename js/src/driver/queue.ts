/**
 * One context's queue of work for the device. Work is held until the device has accepted the buffers
 * and pipelines that it needs, so a refused one fails only the results that depend on it. Any other
 * error cannot be traced to its cause, so it fails the context. No result is delivered before all
 * earlier calls are known to have succeeded.
 */
import { Batch, type Stamps } from "./batch.js";
import { trackValidation, errorOf, lost, snapshot, USAGE, type Allocation, type Contents, type Validation } from "./buffer.js";
import { CoreError, DEVICE, MEMORY, messageOf } from "../core/error.js";

export const MAP_READ = 1;

/** Submits go out in rounds of this many, and at most two rounds are in flight. */
const ROUND = 64;

const ignore = () => undefined;

/** Takes the mapped bytes, or why there are none, or nothing if the context has failed. */
type Receiver = (data?: ArrayBuffer | CoreError) => void;

interface Waiter {
  staging: GPUBuffer;
  bytes: number;
  receive: Receiver;
  ready: boolean;
  error?: CoreError | undefined;
}

export class Queue {
  batch: Batch;
  stamps: Stamps | undefined;
  /** Set while steps wait for an answer from the device. */
  backlog: Promise<void> | undefined;
  #checked: Promise<unknown> = Promise.resolve();
  #onFailure: ((error: CoreError) => void) | undefined;
  readonly #waiters: Waiter[] = [];
  readonly #probes: GPUBuffer[] = [];
  /** The allocations that the device has neither accepted nor refused yet. */
  readonly allocating = new Set<Promise<unknown>>();
  /** A failure that no promise has rejected with yet. */
  #unreported: CoreError | undefined;
  /** How many submits have had work dropped. */
  failures = 0;
  #submits = 0;
  /** Pending until the latest whole round has run. */
  #round: Validation | undefined;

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

  async #pop(code: number): Promise<CoreError | undefined> {
    const error = await this.device.popErrorScope().catch(lost);
    if (!error || error instanceof CoreError) return error ?? undefined;
    const what = code === MEMORY ? "out of device memory" : "the device refused work";
    return new CoreError(code, `${what}: ${error.message}`);
  }

  allocate(size: number, usage: number, onRefusal: () => void): Contents {
    this.device.pushErrorScope("validation");
    this.device.pushErrorScope("out-of-memory");
    const allocation: Allocation = { buffer: this.device.createBuffer({ size, usage }) };
    const errors = Promise.all([this.#pop(MEMORY), this.#pop(DEVICE)]);
    const answered = trackValidation(allocation, errors.then(([memory, other]) => memory ?? other)).then(() => {
      this.allocating.delete(answered);
      if (!allocation.error) return;
      this.#unreported = allocation.error;
      if (this.#onFailure) onRefusal();
    });
    this.allocating.add(answered);
    return { allocation };
  }

  /** Runs `step` after the earlier ones and after `waits`: at once if it can. */
  enqueue(step: () => void, waits: Promise<unknown>[] = []): void {
    if (!this.backlog && !waits.length) {
      this.#attempt(step);
      return;
    }
    const backlog = Promise.all([this.backlog, ...waits]).then(() => {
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
      // Fail later, since that calls into C, which may be our caller. Later reads wait for #checked.
      this.#checked = this.#checked.then(() => {
        this.fail(error);
      });
    }
  }

  write({ allocation }: Contents, offset: number, data: Uint8Array<ArrayBuffer>): void {
    const kept = this.backlog ? data.slice() : data;
    this.enqueue(() => {
      // Waiting for the allocation would need a copy of the data, so write now. Reads report a refusal.
      const mayFail = allocation.pending ?? allocation.error;
      if (mayFail) this.device.pushErrorScope("validation");
      this.device.queue.writeBuffer(allocation.buffer, offset, kept);
      if (mayFail) void this.#pop(DEVICE);
    });
  }

  submit(): void {
    const batch = this.batch;
    this.batch = new Batch(this.device);
    if (!batch.empty && ++this.#submits % ROUND === 0) this.#endRound(batch);
    if (this.backlog || batch.waits.size) this.#detach(batch);
    this.enqueue(() => {
      try {
        if (!batch.empty) this.guard(batch.submit.bind(batch));
        this.#unreported ??= batch.dropped;
        if (batch.dropped) this.failures++;
      } finally {
        for (const object of batch.garbage) object.destroy();
      }
    }, [...batch.waits]);
  }

  /** A batch that has to wait reads copies of the caller's buffers, which are made now. */
  #detach(batch: Batch): void {
    for (const [contents, bytes] of batch.borrowed) {
      contents.allocation = snapshot(this.device, contents.allocation.buffer, bytes);
      batch.waits.add(contents.allocation.pending!);
      batch.garbage.push(contents.allocation.buffer);
    }
  }

  /** Holds `next` back until the round before the one that ends here is done. */
  #endRound(next: Batch): void {
    if (this.#round?.pending) next.waits.add(this.#round.pending);
    const done = new Promise((resolve) => this.enqueue(() => resolve(this.device.queue.onSubmittedWorkDone())));
    void trackValidation((this.#round = {}), done.then(ignore, ignore));
  }

  /** Frees device memory once no recorded work needs it, without waiting for the collector. */
  discard(object: { destroy(): unknown }): void {
    if (this.batch.empty) this.enqueue(() => object.destroy());
    else this.batch.garbage.push(object);
  }

  download(staging: Contents, bytes: number, receive: Receiver): void {
    const waiter: Waiter = { staging: staging.allocation.buffer, bytes, receive, ready: false };
    this.#waiters.push(waiter);
    this.enqueue(() => {
      if (!this.#waiters.includes(waiter)) return;
      waiter.error = errorOf(staging);
      if (waiter.error) this.#unreported = undefined;
      void this.#map(waiter);
    });
  }

  /** Waits by mapping a buffer, since `onSubmittedWorkDone` also resolves on a lost device. */
  whenIdle(receive: Receiver): void {
    const probe = this.#probes.pop() ?? this.device.createBuffer({ size: 4, usage: USAGE.staging });
    // A command, not a write: a write to an idle buffer may skip the queue.
    this.batch.add((encoder) => {
      encoder.clearBuffer(probe);
    });
    this.submit();
    let unreported: CoreError | undefined;
    this.enqueue(() => ([unreported, this.#unreported] = [this.#unreported, undefined]), [...this.allocating]);
    this.download({ allocation: { buffer: probe } }, 4, (data) => {
      this.#probes.push(probe);
      receive(data && (unreported ?? data));
    });
  }

  async #map(waiter: Waiter): Promise<void> {
    const checked = this.#checked;
    const map = () => waiter.staging.mapAsync(MAP_READ, 0, waiter.bytes);
    const error = !waiter.error && (await this.guard(map).catch(lost));
    await checked;
    waiter.ready = true;
    if (error && this.#waiters.includes(waiter)) this.fail(error);
    this.#deliver();
  }

  #deliver(): void {
    for (let first; (first = this.#waiters[0]);) {
      if (this.#onFailure && !first.ready) return;
      this.#waiters.shift();
      const data = this.#onFailure && (first.error ?? this.#take(first));
      first.receive(data);
    }
  }

  /** Copies the mapped bytes, since the receiver may use the buffer again before it returns. */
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

  /** Cancels the newest wait. C calls this when it would have to block, which a browser cannot do. */
  abandon(): void {
    const waiter = this.#waiters.pop();
    waiter?.staging.unmap();
    waiter?.receive();
  }

  close(buffers: GPUBuffer[] = []): void {
    this.#onFailure = undefined;
    const garbage = [...this.batch.garbage, ...this.#probes, ...buffers];
    this.enqueue(() => {
      for (const object of garbage) object.destroy();
    });
  }
}
