// Checks of the public functions' arguments. JavaScript would ignore or coerce what does not belong.

/** What an argument or an option may be. */
export interface Kind {
  what: string;
  test(value: unknown): boolean;
  /** Looks into a value that passed the test, and throws. */
  inspect?(value: unknown, caller: string): void;
}

/** In order. "name?" may be left out, and "...name" takes all the rest. */
export type Parameters = Record<string, Kind>;

export const kind = (what: string, test: Kind["test"]): Kind => ({ what, test });
export const instanceOf = (what: string, type: { [Symbol.hasInstance](value: unknown): boolean }) =>
  kind(what, (value) => value instanceof type);
export const oneOf = (...values: unknown[]) => kind(values.map((value) => show(value)).join(" or "), (value) => values.includes(value));

export const either = (...kinds: Kind[]): Kind => ({
  what: kinds.map(({ what }) => what).join(" or "),
  test: (value) => kinds.some((each) => each.test(value)),
  inspect: (value, caller) => kinds.find((each) => each.test(value))?.inspect?.(value, caller),
});

export const listOf = (what: string, item: Kind, least = 0, most = Infinity) =>
  kind(what, (value) => Array.isArray(value) && value.length >= least && value.length <= most && [...value].every(item.test));

export const overflowsF32 = (value: number) => Number.isFinite(value) && !Number.isFinite(Math.fround(value));

export const ANYTHING = kind("a value", (value) => value !== undefined);
export const BOOLEAN = kind("true or false", (value) => typeof value === "boolean");
export const STRING = kind("a string", (value) => typeof value === "string");
export const FUNCTION = kind("a function", (value) => typeof value === "function");
export const OBJECT = kind("an object", (value) => typeof value === "object" && value !== null);
export const NUMBER = kind("a number", (value) => typeof value === "number");
export const F32 = kind("a number that fits in f32", (value) => typeof value === "number" && !overflowsF32(value));
export const FINITE = kind("a finite number that fits in f32", (value) => typeof value === "number" && Number.isFinite(Math.fround(value)));
export const INTEGER = kind("an integer", Number.isInteger);
export const COUNT = kind("an integer from 0", (value) => Number.isInteger(value) && (value as number) >= 0);
export const COUNT32 = kind("an integer from 0 to 2^31 - 1", (value) => COUNT.test(value) && (value as number) < 2 ** 31);
export const INTEGERS = listOf("a list of integers", INTEGER);
export const FLOAT32_ARRAY = kind("a Float32Array", (value) => tagOf(value) === "Float32Array");
export const SIGNAL = kind("an AbortSignal", (value) => tagOf(value) === "AbortSignal");
export const BYTES = kind("a typed array or a DataView", ArrayBuffer.isView);

/** One axis or several; left out, all of them. */
export type Axes = number | readonly number[];
export const AXES = either(INTEGER, INTEGERS);

/** Height and width, or one number for both. */
export type Pair = number | readonly [number, number];
export const PAIR = either(INTEGER, listOf("[height, width]", INTEGER, 2, 2));

/** Depth, height and width, or one number for all. */
export type Triple = number | readonly [number, number, number];
export const TRIPLE = either(INTEGER, listOf("[depth, height, width]", INTEGER, 3, 3));

/** A slice's start or stop, which null leaves out. */
export type Bound = number | null | undefined;
export const BOUND = either(INTEGER, oneOf(null));

/** A reduction takes a boolean in place of its options, as `keepDims`. */
export const orKeepDims = <T extends { keepDims?: boolean }>(options: T | boolean) =>
  (typeof options === "boolean" ? { keepDims: options } : options) as T;

/** "Map", "Float32Array" and so on; "Object" for plain objects and the instances of most classes. */
export const tagOf = (value: unknown) => Object.prototype.toString.call(value).slice(8, -1);

export const RECORD = kind("an object", (value) => tagOf(value) === "Object");

/** An object with no keys but these. Those that are not `required` may be left out. */
export const fields = (known: Record<string, Kind>, ...required: string[]): Kind => ({
  what: `an object of options (${Object.keys(known).join(", ")})`,
  test: RECORD.test,
  inspect(value, caller) {
    const given = value as Record<string, unknown>;
    for (const name in given) {
      if (Object.hasOwn(known, name)) continue;
      throw new TypeError(`${caller}: unknown option "${name}"; the options are ${Object.keys(known).join(", ")}`);
    }
    for (const name in known) {
      if (given[name] !== undefined || required.includes(name)) checkArgument(caller, name, known[name], given[name]);
    }
  },
});

/** A value, briefly, for a message. */
export function show(value: unknown, nested = false): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null || Symbol.toPrimitive in value) return String(value);
  if (!Array.isArray(value)) return RECORD.test(value) ? "an object" : `a ${tagOf(value)}`;
  if (nested) return "[...]";
  return `[${value.slice(0, 8).map((item) => show(item, true)).join(", ")}${value.length > 8 ? ", ..." : ""}]`;
}

export function checkArgument(caller: string, name: string, expected: Kind, value: unknown): void {
  if (!expected.test(value)) throw new TypeError(`${caller}: ${name} must be ${expected.what}, not ${show(value)}`);
  expected.inspect?.(value, caller);
}

/** Drops the index and the array that `map`, `forEach` and `reduce` pass after an element. */
export function withoutCallbackExtras(args: unknown[]): unknown[] {
  if (args.length !== 3 && args.length !== 4) return args;
  const [element, index, array] = args.slice(-3);
  return Array.isArray(array) && typeof index === "number" && index in array && Object.is(array[index], element) ? args.slice(0, -2) : args;
}

/** Gives a function that throws unless its list of arguments suits the parameters. */
export function checker(caller: string, parameters: Parameters): (args: unknown[]) => void {
  const list = Object.entries(parameters).map(([key, expected]) =>
    ({ name: key.replace(/[.?]/g, ""), optional: key.endsWith("?"), expected }));
  const rest = Object.keys(parameters).at(-1)?.startsWith("...") ? list.pop() : undefined;
  return (args) => {
    list.forEach(({ name, optional, expected }, i) => {
      if (!optional || args[i] !== undefined) checkArgument(caller, name, expected, args[i]);
    });
    for (let i = list.length; i < args.length; i++) {
      if (rest) checkArgument(caller, `each of ${rest.name}`, rest.expected, args[i]);
      else if (args[i] !== undefined)
        throw new TypeError(`${caller}(${list.map(({ name }) => name).join(", ")}): too many arguments, from ${show(args[i])} on`);
    }
  };
}

type AnyFunction = (...args: never[]) => unknown;

/** `f`, behind a check of its arguments. If `f` is async, a bad one rejects. */
export function checked<F extends AnyFunction>(name: string, parameters: Parameters, f: F): F {
  const check = checker(name, parameters);
  function call(this: unknown, ...given: unknown[]) {
    const args = withoutCallbackExtras(given);
    check(args);
    return f.apply(this, args as never[]);
  }
  async function callAsync(this: unknown, ...given: unknown[]) {
    return call.apply(this, given);
  }
  return Object.defineProperty(tagOf(f) === "AsyncFunction" ? callAsync : call, "name", { value: name }) as unknown as F;
}

/** Puts the same check before methods of a class. */
export function checkMethods<T extends object, Name extends keyof T & string>(
  { prototype }: { prototype: T }, methods: Record<Name, Parameters>,
): void {
  for (const name of Object.keys(methods) as Name[]) {
    prototype[name] = checked(name, methods[name], prototype[name] as AnyFunction) as T[Name];
  }
}
