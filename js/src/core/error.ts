const KINDS = ["value", "type", "index", "memory", "io", "format", "device", "unsupported", "interrupted"] as const;

/** A failure in the C library or on the device. */
export class CoreError extends Error {
  /** Later versions may add kinds. */
  readonly kind: (typeof KINDS)[number];

  /** @internal */
  constructor(
    /** @internal A `tnw_status`. */
    readonly code: number,
    message: string,
  ) {
    super(message);
    this.kind = KINDS[code - 1];
  }
}

CoreError.prototype.name = "CoreError";

export const VALUE = 1;
export const MEMORY = 4;
export const DEVICE = 7;

export function messageOf(cause: unknown): string {
  return String((cause as { message?: unknown } | null)?.message ?? cause);
}
