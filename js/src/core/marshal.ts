// JavaScript values as the C API's arrays and structs, which are those of wasm32.

export function integer(value: number): number {
  if (value !== (value | 0)) throw new RangeError(`expected a 32-bit integer, but got ${value}`);
  return value;
}

/** BigInt refuses fractions, and the wrap-around of a huge number is refused here. */
export function int64(value: number | bigint): bigint {
  const wide = BigInt(value);
  if (wide !== BigInt.asIntN(64, wide)) throw new RangeError(`${value} does not fit in 64 bits`);
  return wide;
}

export const int64s = (values: readonly (number | bigint)[]) => BigInt64Array.from(values, int64);
export const pointers = (handles: readonly number[]) => Uint32Array.from(handles);

/** An options struct. Its fields are b for bool, i for 32 bits, l for 64, d for double. */
export function struct(layout: string, ...values: (number | boolean)[]): Uint8Array {
  const view = new DataView(new ArrayBuffer(8 * layout.length));
  let end = 0;
  [...layout].forEach((kind, i) => {
    const size = kind === "b" ? 1 : kind === "i" ? 4 : 8;
    const at = Math.ceil(end / size) * size;
    const value = Number(values[i]);
    if (kind === "b") view.setUint8(at, value);
    else if (kind === "i") view.setUint32(at, value, true);
    else if (kind === "l") view.setBigInt64(at, int64(value), true);
    else view.setFloat64(at, value, true);
    end = at + size;
  });
  return new Uint8Array(view.buffer);
}

/** The position of `name` among `names`, which is its value in a C enum. */
export function choice<T>(what: string, names: readonly T[], name: T): number {
  const index = names.indexOf(name);
  if (index < 0) throw new RangeError(`unknown ${what} "${name}": expected one of ${names.join(", ")}`);
  return index;
}
