/** Device memory. WebGPU reports a failed allocation late, so its error passes to whatever is computed from it. */
import { CoreError, DEVICE, MEMORY, messageOf, VALUE } from "../core/error.js";

export const USAGE = {
  storage: 0x80 | 0x04 | 0x08, // STORAGE, COPY_SRC, COPY_DST
  uniform: 0x40 | 0x08, // UNIFORM, COPY_DST
  staging: 0x01 | 0x08, // MAP_READ, COPY_DST
  resolve: 0x200 | 0x04, // QUERY_RESOLVE, COPY_SRC
  texture: 0x10 | 0x01 | 0x02, // a texture's RENDER_ATTACHMENT, COPY_SRC, COPY_DST
};

/** Something that the device has yet to accept or refuse. */
export interface Validation {
  /** Never rejects, and is unset once the answer is in. */
  pending?: Promise<unknown> | undefined;
  error?: CoreError | undefined;
}

export interface Allocation extends Validation {
  buffer: GPUBuffer;
}

/** One use of an allocation: it gets new contents each time that it leaves the pool. */
export interface Contents {
  allocation: Allocation;
  /** The caller's buffer, which may change as soon as the call into the library returns. */
  borrowed?: boolean;
  /** Why work that should have written it was dropped. */
  error?: CoreError | undefined;
}

export const errorOf = (contents: Contents) => contents.allocation.error ?? contents.error;

/** Makes `validation` pending until `answer` is in. */
export function trackValidation(validation: Validation, answer: Promise<CoreError | undefined>): Promise<unknown> {
  return (validation.pending = answer.then((error) => {
    validation.error = error;
    validation.pending = undefined;
  }));
}

/** Makes calls that copy `what`, outside the context's queue. Gives their result, and whether the device refuses them. */
export function attempt<T>(device: GPUDevice, what: string, calls: () => T): [T, Promise<CoreError | undefined>] {
  let result, scopes;
  device.pushErrorScope("validation");
  device.pushErrorScope("out-of-memory");
  try {
    result = calls();
  } finally {
    scopes = Promise.all([device.popErrorScope(), device.popErrorScope()]);
  }
  return [result, scopes.then(([refusal, fault]) => {
    if (refusal) return new CoreError(MEMORY, `out of device memory: ${refusal.message}`);
    return fault ? new CoreError(VALUE, `the device refused to copy ${what}: ${fault.message}`) : undefined;
  }, lost)];
}

/** Copies the start of `source` to a new buffer, in a submit that goes out at once. */
export function snapshot(device: GPUDevice, source: GPUBuffer, size: number): Allocation {
  const [allocation, answer] = attempt(device, "a buffer", (): Allocation => {
    const buffer = device.createBuffer({ size, usage: USAGE.storage });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, buffer, 0, size);
    device.queue.submit([encoder.finish()]);
    return { buffer };
  });
  void trackValidation(allocation, answer);
  return allocation;
}

export function lost(cause: unknown): CoreError {
  return new CoreError(DEVICE, `the device is lost: ${messageOf(cause)}`);
}
