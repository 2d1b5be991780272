/** Device memory, whose failures are learnt late and are passed on to whatever is made from it. */
import type { CoreError } from "./driver_error.js";

/** Something that the device has yet to accept or refuse. */
export interface Verdict {
  /** Never rejects, and is unset once the answer is in. */
  pending?: Promise<unknown> | undefined;
  error?: CoreError | undefined;
}

export interface Allocation extends Verdict {
  buffer: GPUBuffer;
}

/** What an allocation holds, from one trip out of the pool to the next. */
export interface Contents {
  allocation: Allocation;
  /** Why work that should have written it was dropped. */
  error?: CoreError | undefined;
}

export const faultOf = (contents: Contents) => contents.allocation.error ?? contents.error;

/** Makes `verdict` pending until `answer` is in. */
export function expect(verdict: Verdict, answer: Promise<CoreError | undefined>): Promise<unknown> {
  return (verdict.pending = answer.then((error) => {
    verdict.error = error;
    verdict.pending = undefined;
  }));
}
