// Compiled functions: recorded once for each set of shapes, then replayed without planning.
import { checked, COUNT, fields, FUNCTION, INTEGER, kind, listOf, RECORD, show, withoutCallbackExtras } from "../core/arguments.js";
import { CONTEXT, type Context } from "../runtime/context.js";
import { tensor } from "../ops/create.js";
import { dtypeCode } from "../tensor/dtype.js";
import { differentiating } from "./grad.js";
import { int64, int64s, pointers } from "../core/marshal.js";
import { identityOf, keyOf, replaceTensors } from "./signature.js";
import { Resource, scope } from "../tensor/resource.js";
import { adopt, adoptAll, contextOf, numbersBehind, observingOperands, recorder, Tensor, Value, withHandles } from "../tensor/tensor.js";
import { leaves, mapTree, reachable } from "../tensor/tree.js";

type IntegerRange = readonly [low: number, high: number];

export interface CompileOptions {
  /** By position, the i32 arguments with values from low up to but without high, such as labels. */
  integers?: Record<number, IntegerRange>;
  /** How many recordings to keep: 64 unless given. */
  maxPrograms?: number;
  /** For a function without tensor arguments. */
  context?: Context;
}

export interface Compiled<R> extends Disposable {
  (...args: unknown[]): R;
  /** Frees the recordings. */
  dispose(): void;
}

type Body = (...args: unknown[]) => unknown;

/** One call. `inputs` are the tensors in `args`. */
interface Call {
  context: Context;
  args: unknown[];
  inputs: Tensor[];
  ranges: Map<Tensor, IntegerRange>;
}


class Program extends Resource {
  /** The numbers that the function gave to ops, the tensors that it captured, and its variables. */
  #used = "";
  /** Set if it captured a tensor or made new state, either of which may be a different object at the next call. */
  #mayGoStale = false;
  #result: unknown;
  #count = 0;
  /** What its recording added to the device's memory, such as constants. */
  bytes = 0;
  readonly #failures = this.context.core.failures;

  constructor(context: Context) {
    super(context, context.call("record_begin", context.handle), "program_release");
  }

  /** Whether a replay would do what `f` does now. */
  isCurrent(f: Body, call: Call): boolean {
    // If the device refused one of its pipelines or constants, every replay would fail, so record again.
    if (this.#failures !== this.context.core.failures) return false;
    if (!this.#mayGoStale) return true;
    // Only running a closure shows what it captures now. This trace plans and computes nothing.
    const trial = new Program(this.context);
    try {
      scope(() => void trial.#trace(f, call));
      return trial.#used === this.#used;
    } finally {
      trial.dispose();
    }
  }

  #input(given: Tensor, range?: IntegerRange): Tensor {
    const { context, handle } = this;
    const sizes = [int64s(given.shape), given.shape.length];
    const input = adopt(context, range
      ? context.call("record_index", handle, ...sizes, int64(range[0]), int64(range[1]))
      : context.call("record_input", handle, dtypeCode(given.dtype), ...sizes));
    input.origin = given;
    if (numbersBehind.has(given)) numbersBehind.set(input, numbersBehind.get(given)!);
    return input;
  }

  #trace(f: Body, call: Call): unknown {
    const start = Resource.made;
    const args = replaceTensors(call.args, (given) => this.#input(given, call.ranges.get(given))) as unknown[];
    const before = keyOf(args, identityOf);
    const note = (operand: unknown) => {
      const isNew = operand instanceof Resource && operand.serial > start;
      if (isNew && operand instanceof Tensor) return;
      this.#used += `${identityOf(operand)},`;
      this.#mayGoStale ||= isNew || operand instanceof Tensor;
    };
    recorder.isActive = true;
    try {
      const result = observingOperands(note, () => f(...args));
      if (result instanceof Promise) throw new TypeError("compile: the function cannot be async");
      if (keyOf(args, identityOf) !== before)
        throw new TypeError("compile: the function changed an argument, which a replay cannot; keep that state in a Variable, or return it");
      valuesIn(result).forEach(note);
      return result;
    } finally {
      recorder.isActive = false;
    }
  }

  record(f: Body, call: Call): void {
    const before = this.context.stats().bytesLive;
    try {
      scope(() => this.#finish(this.#trace(f, call)));
      this.bytes = Math.max(this.context.stats().bytesLive - before, 0);
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  #finish(result: unknown): void {
    const outputs = valuesIn(result);
    withHandles(outputs, (context, handles) =>
      context.check("record_end", this.handle, pointers(handles), handles.length), this.context);
    this.#result = mapTree(result, (leaf) => leaf);
    this.#count = outputs.length;
  }

  run(inputs: Tensor[]): unknown {
    const outputs = withHandles(inputs, (context, handles) =>
      adoptAll(context, this.#count, (out) =>
        context.call("run", this.handle, pointers(handles), handles.length, out, this.#count)), this.context);
    let next = 0;
    return mapTree(this.#result, (leaf) => (leaf instanceof Value ? outputs[next++] : leaf));
  }
}

const valuesIn = (tree: unknown) => leaves(tree).filter((leaf): leaf is Value => leaf instanceof Value);

/** A function's recordings. */
class Recordings {
  readonly #programs = new Map<string, Program>();
  /** The positions of numbers that met another dtype than f32, and so are constants of a recording. */
  readonly #constants = new Set<number>();

  constructor(private readonly f: Body, private readonly options: CompileOptions) {}

  #argument(context: Context, given: unknown, position: number): unknown {
    if (this.options.integers?.[position]) {
      if (typeof given === "number") return tensor(given, { context, dtype: "i32" });
      if (given instanceof Value) return new Tensor(context, given.acquire());
    }
    if (typeof given !== "number") return given;
    const made = tensor(given, { context });
    numbersBehind.set(made, () => (this.#constants.add(position), given));
    return made;
  }

  #ranges(args: unknown[]): Call["ranges"] {
    return new Map(Object.entries(this.options.integers ?? {}).map(([position, range]) => {
      const arg = args[Number(position)];
      if (arg instanceof Tensor) return [arg, range];
      throw new TypeError(`compile: integers names argument ${position}, which must be a number or an i32 tensor, not ${show(arg)}`);
    }));
  }

  /** The constants of idle recordings may take a quarter of a memory budget. */
  #makeRoom(context: Context): void {
    const mostBytes = context.stats().memoryBudget / 4 || Infinity;
    let bytes = [...this.#programs.values()].reduce((sum, program) => sum + program.bytes, 0);
    for (const [key, old] of this.#programs) {
      if (this.#programs.size < (this.options.maxPrograms ?? 64) && bytes <= mostBytes) break;
      bytes -= old.bytes;
      old.dispose();
      this.#programs.delete(key);
    }
  }

  #find(call: Call, shapes: string, given: unknown[]): Program {
    const key = () => [shapes, ...Array.from(this.#constants, (position) =>
      (typeof given[position] === "number" ? identityOf(given[position]) : ""))].join(";");
    let program = this.#programs.get(key());
    const usable = program?.isCurrent(this.f, call);
    this.#programs.delete(key()); // a Map keeps its order, so the least recently used comes first
    if (!program || !usable) {
      program?.dispose();
      (program = new Program(call.context)).record(this.f, call);
      this.#makeRoom(call.context);
    }
    this.#programs.set(key(), program);
    return program;
  }

  call(given: unknown[]): unknown {
    const context = contextOf([...reachable(given)], this.options.context);
    const args = given.map((arg, position) => this.#argument(context, arg, position));
    const call: Call = { context, args, inputs: [], ranges: this.#ranges(args) };
    // A replay has no history, and recordings do not nest, so there the function is traced.
    if (recorder.isActive || differentiating()) return this.f(...args);
    const shapes = keyOf(args, (input) => {
      call.inputs.push(input);
      return `${numbersBehind.has(input) ? "number" : input.dtype}[${input.shape}]`;
    });
    return this.#find(call, `${context.id} ${context.precision} ${shapes}`, given).run(call.inputs);
  }

  dispose(): void {
    this.#programs.forEach((program) => program.dispose());
    this.#programs.clear();
  }
}

const RANGE = listOf("[low, high]", INTEGER, 2, 2);
const OPTIONS = fields({
  integers: kind("an object of [low, high] by the argument's position", (value) =>
    RECORD.test(value) && Object.entries(value as object).every(([position, range]) => /^\d+$/.test(position) && RANGE.test(range))),
  maxPrograms: COUNT,
  context: CONTEXT,
});

/**
 * Records `f` at its first call, and replays that afterwards. It sees a number that is passed directly as
 * a tensor. Variables are read and assigned at each call.
 */
export const compile = checked("compile", { f: FUNCTION, "options?": OPTIONS }, (f: Body, options: CompileOptions = {}) => {
  const recordings = new Recordings(f, options);
  const call = (...given: unknown[]) => scope(() => recordings.call(withoutCallbackExtras(given)));
  const dispose = () => recordings.dispose();
  return Object.assign(call, { dispose, [Symbol.dispose]: dispose });
}) as {
  <R>(f: (...args: Tensor[]) => R, options?: CompileOptions): Compiled<R>; // for parameters without annotations
  <R>(f: (...args: never[]) => R, options?: CompileOptions): Compiled<R>;
};
