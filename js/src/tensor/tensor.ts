// Tensors, and the path that every op takes into the core.
import { checkMethods, either, instanceOf, listOf, NUMBER, oneOf, show } from "../core/arguments.js";
import { POINTER_BYTES } from "../core/marshal.js";
import { current, type Context } from "../runtime/context.js";
import { CoreError } from "../core/core.js";
import { ARRAYS, dtypeName, exact, type DType, type Elements, type ElementsOf } from "./dtype.js";
import { keep, Resource, track } from "./resource.js";

/** What tensors and variables share: a shape, a dtype, reading, and the ops as methods. */
export abstract class Value extends Resource {
  /** @internal A handle of the tensor that it is now, to be given to `relinquish`. */
  abstract acquire(): number;

  /** @internal Set while a gradient by it is being taken: what ops read in its place. */
  watched: Tensor | undefined;
  /** @internal For a stand-in of a gradient or a recording: what it stands for. */
  origin: Value | undefined;

  /** Its dtype, shape and back end. */
  override toString(): string {
    const name = this[Symbol.toStringTag];
    if (this.disposed) return `${name}(disposed)`;
    return `${name}(${this.dtype} [${this.shape.join(", ")}] on ${this.context.backend})`;
  }

  /** @internal Refuses operators such as +, which would otherwise work on the text of toString. */
  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    throw new TypeError(`${this} is not a number: use ops such as add and greater, or await its item(); to print it, use a template string`);
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }

  #inspect<T>(look: (handle: number) => T): T {
    return withHandles([this], (_, [handle]) => look(handle));
  }

  get dtype(): DType {
    return dtypeName(this.#inspect((handle) => this.context.call("tensor_dtype", handle)));
  }

  get shape(): number[] {
    const { context } = this;
    return this.#inspect((handle) =>
      Array.from({ length: context.call("rank", handle) }, (_, axis) => Number(context.call("dim", handle, axis))));
  }

  /** The number of elements. */
  get size(): number {
    return Number(this.#inspect((handle) => this.context.call("numel", handle)));
  }

  /** Evaluates it, and gives the elements as they are stored. */
  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    const { context } = this;
    const tuning = context.tuneFirst && this.#inspect((handle) => context.tuneFirst?.([handle]));
    if (!tuning) return this.#download();
    const held: Value = keep(new Tensor(context, this.acquire()));
    return tuning.then(() => held.#download()).finally(() => held.dispose());
  }

  async #download(): Promise<Uint8Array<ArrayBuffer>> {
    const { context } = this;
    const size = this.#inspect((handle) => context.call("nbytes", handle)) >>> 0;
    const out = context.core.malloc(size);
    try {
      await context.core.awaitFuture(this.#inspect((handle) => context.call("read_async", handle, out, size)));
      return context.core.u8.slice(out, out + size);
    } finally {
      context.core.free(out);
    }
  }

  /** Casts to `dtype` and reads, so that the array is sure to be of that type. */
  read<D extends keyof ElementsOf>(dtype: D): Promise<ElementsOf[D]>;
  /**
   * Evaluates it, and gives the elements in row-major order. It may be disposed meanwhile. The array is that of the
   * tensor's dtype, which TypeScript does not know: it takes the type that the result is assigned to.
   */
  read<T extends Float32Array | Int32Array | Uint32Array | Uint8Array = Elements>(): Promise<T & Elements>;
  async read(dtype: DType = this.dtype): Promise<ArrayBufferView> {
    const array = ARRAYS[dtype];
    if (array && dtype === this.dtype) return new array((await this.bytes()).buffer);
    const converted = this.cast(array ? dtype : "f32");
    const elements = converted.read();
    converted.dispose();
    return elements;
  }

  /** Reads its only element. */
  async item(): Promise<number> {
    if (this.size !== 1) throw new RangeError(`item needs one element, but the shape is [${this.shape}]`);
    return (await this.read())[0];
  }
}

checkMethods(Value, { bytes: {}, read: { "dtype?": oneOf("f32", "i32", "u32", "u8") }, item: {} });

/** An immutable value. Ops only describe work, which runs, fused, when a result is read or evaluated. */
export class Tensor extends Value {
  /** @internal Takes over a reference. Made by `tensor` and the ops. */
  constructor(context: Context, handle: number) {
    super(context, handle, "release");
    track(this);
  }

  /** @internal */
  override get [Symbol.toStringTag](): string {
    return "Tensor";
  }

  /** @internal */
  override acquire(): number {
    if (this.watched) return this.watched.acquire();
    return this.context.inCoreScope ? this.handle : this.context.call("retain", this.handle);
  }
}

/** A number adopts the dtype of the tensor that it meets. */
export type Operand = Value | number;

/** @internal */
export const VALUE = instanceOf("a tensor", Value);
/** @internal */
export const VALUES = listOf("a list of tensors", VALUE);
/** @internal */
export const SOME_VALUES = listOf("a list of one or more tensors", VALUE, 1);
/** @internal */
export const OPERAND = either(VALUE, NUMBER);

export function relinquish(context: Context, handle: number): void {
  if (!context.inCoreScope) context.call("release", handle);
}

/** Wraps the result of a C call, or throws it if it is an error. */
export function adopt(context: Context, handle: number): Tensor {
  const code = context.call("tensor_status", handle);
  if (!code) return new Tensor(context, context.inCoreScope ? context.call("retain", handle) : handle);
  const message = context.text(context.call("tensor_error", handle));
  relinquish(context, handle);
  throw new CoreError(code, message);
}

/** The same for a call that fills an array of `count` results, and gives a status. */
export function adoptAll(context: Context, count: number, call: (out: number) => number): Tensor[] {
  const { core } = context;
  const out = core.allocBytes(new Uint8Array(POINTER_BYTES * count));
  try {
    const code = call(out);
    const handles = Array.from({ length: count }, (_, i) => core.view.getUint32(out + POINTER_BYTES * i, true));
    if (!code) return handles.map((handle) => adopt(context, handle));
    const error = context.lastError(code);
    for (const handle of handles) relinquish(context, handle);
    throw error;
  } finally {
    core.free(out);
  }
}

/** Active while `compile` records a function. */
export const recorder = { isActive: false };

/** Takes over a future that has `count` tensors as its results. No scope owns them. */
export function awaitResults(context: Context, future: number, count: number): Promise<Tensor[]> {
  const take = () => {
    const results: Tensor[] = [];
    try {
      while (results.length < count) results.push(adopt(context, context.call("future_result", future, results.length)));
      return results;
    } catch (error) {
      for (const result of results) result.dispose();
      throw error;
    }
  };
  // A compiled function cannot await, so it would never see a rejection.
  const code = recorder.isActive && context.call("future_status", future);
  if (!code) return context.core.takeFromFuture(future, take);
  context.call("future_release", future);
  throw context.lastError(code);
}

export const awaitResult = (context: Context, future: number) => awaitResults(context, future, 1).then(([result]) => result);

/** The operands' context. They must share one, since each context has its own WASM instance. */
export function contextOf(operands: readonly unknown[], context?: Context): Context {
  for (const operand of operands) {
    if (!(operand instanceof Value)) continue;
    context ??= operand.context;
    if (context !== operand.context) throw new TypeError("the operands belong to different contexts");
  }
  return context ?? current();
}

let observer: ((operand: unknown) => void) | undefined;

/** Shows `observe` each operand that is used while `body` runs. */
export function observingOperands<T>(observe: (operand: unknown) => void, body: () => T): T {
  const outer = observer;
  observer = observe;
  try {
    return body();
  } finally {
    observer = outer;
  }
}

/** Reports a new variable or optimiser to the observer, since ops can use it without it being an operand. */
export const announce = (state: Resource) => observer?.(state);

/** Runs `body` with no observer. */
export const unobserved = <T>(body: () => T) => observingOperands(() => undefined, body);

/** For the f32 tensors that a compiled function gets in place of numbers: how to ask for the number. */
export const numbersBehind = new WeakMap<object, () => number>();

/** Replaces such tensors by their numbers if no other operand is f32, since only a number adopts another dtype. */
export function withNumbers<T extends Operand | undefined>(operands: readonly T[]): readonly (T | number)[] {
  if (!operands.some((operand) => numbersBehind.has(operand as object))) return operands;
  const others = operands.filter((operand) => operand instanceof Value && !numbersBehind.has(operand)) as Value[];
  if (!others.length || others.some(({ dtype }) => dtype === "f32")) return operands;
  return operands.map((operand) => numbersBehind.get(operand as object)?.() ?? operand);
}

/** Checks a value that will be written into `target`: a number must fit in its dtype exactly. */
export function storable(caller: string, target: Value, given: Operand): Operand {
  const [value] = withNumbers([given, target]);
  return typeof value === "number" ? exact(caller, value, target.dtype) : value;
}

function handleOf(context: Context, operand?: Operand): number {
  observer?.(operand);
  if (operand instanceof Value) return operand.acquire();
  if (operand === undefined) return 0;
  if (typeof operand !== "number") throw new TypeError(`expected a tensor, a variable or a number, not ${show(operand)}`);
  if (!Number.isSafeInteger(operand) || Object.is(operand, -0)) return context.call("scalar", context.handle, operand);
  return context.call("integer", context.handle, BigInt(operand));
}

/** Lends `body` a tensor's handle for each operand; NULL for one that is left out. */
export function withHandles<T>(
  operands: readonly (Operand | undefined)[], body: (context: Context, handles: number[]) => T, within?: Context,
): T {
  const context = contextOf(operands, within);
  const handles: number[] = [];
  try {
    for (const operand of operands) handles.push(handleOf(context, operand));
    return body(context, handles);
  } finally {
    for (const handle of handles) relinquish(context, handle);
  }
}
