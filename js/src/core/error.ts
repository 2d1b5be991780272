import { STATUS } from "../generated/abi.js";

const KINDS = Object.keys(STATUS) as (keyof typeof STATUS)[];

/** A failure in the C library or on the device. */
export class CoreError extends Error {
  /** Later versions may add kinds. */
  readonly kind: keyof typeof STATUS;

  /** @internal */
  constructor(
    /** @internal A `tnw_status`. */
    readonly code: number,
    message: string,
  ) {
    super(message);
    this.kind = KINDS.find((kind) => STATUS[kind] === code)!;
  }
}

CoreError.prototype.name = "CoreError";

export const { value: VALUE, memory: MEMORY, device: DEVICE } = STATUS;

export function messageOf(cause: unknown): string {
  return String((cause as { message?: unknown } | null)?.message ?? cause);
}
