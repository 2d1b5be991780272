// Numbers, sizes and errors as text.
import type * as tw from "tenweft";

const SHOWN = 6;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const formatShape = (shape: readonly (number | string | null)[]) => `[${shape.map((size) => size ?? "?").join(", ")}]`;

/** A measurement, which has three digits at best. */
export function figure(value: number): string {
  return Number.isFinite(value) ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) : "–";
}

export const duration = (ms: number) => (ms < 1000 ? `${figure(ms)} ms` : `${figure(ms / 1000)} s`);

function scaled(bytes: number, base: number, units: string[]): string {
  const power = Math.max(units.filter((_, i) => bytes >= base ** i).length - 1, 0);
  return `${figure(bytes / base ** power)} ${units[power]}`;
}

export const fileSize = (bytes: number) => scaled(bytes, 1000, ["B", "kB", "MB", "GB"]);
export const memorySize = (bytes: number) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);

/** A whole number in full, and any other in the fewest digits that name its f32. */
function formatNumber(value: number): string {
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf").toLowerCase();
  if (Number.isSafeInteger(value)) return Object.is(value, -0) ? "-0" : String(value);
  for (let digits = 1; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return Number.isInteger(short) ? short.toExponential() : String(short);
  }
}

/** The first of a tensor's elements. */
export function formatElements(elements: tw.Elements, dtype: tw.DType): string {
  const format = dtype === "bool" ? (value: number) => (value ? "True" : "False") : formatNumber;
  const first = Array.from(elements.subarray(0, SHOWN), (value) => format(value));
  return first.join(", ") + (elements.length > SHOWN ? ",\u00a0…" : "");
}
