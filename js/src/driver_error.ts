/** A failure in the C library or on the device. `code` is a `tnw_status`. */
export class CoreError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export const VALUE = 1;
export const MEMORY = 4;
export const DEVICE = 7;

export function messageOf(cause: unknown): string {
  return String((cause as { message?: unknown } | null)?.message ?? cause);
}
