// Compiled functions: recorded once for each set of shapes, then replayed without planning.
import type { Context } from "./context.js";
import { tensor } from "./create.js";
import { dtypeCode } from "./dtype.js";
import { isDifferentiating } from "./grad.js";
import { int64, int64s, pointers } from "./marshal.js";
import { Resource, scope } from "./resource.js";
import { adopt, adoptAll, contextOf, withHandles, type Tensor, type Value } from "./tensor.js";
import { leaves, mapTree, refill, type Tree } from "./tree.js";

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
  (...args: (Value | number)[]): R;
  /** Frees the recordings. */
  dispose(): void;
}

let recording = false;

class Program extends Resource {
  #structure: unknown;
  #count = 0;
  readonly #failures = this.context.core.failures;

  constructor(context: Context) {
    super(context, context.call("record_begin", context.handle), "program_release");
  }

  /** Its scratch memory lasts from run to run, and with it the mark of any work that was dropped. */
  get suspect(): boolean {
    return this.#failures !== this.context.core.failures;
  }

  #input({ shape, dtype }: Value, range?: IntegerRange): Tensor {
    const { context, handle } = this;
    const sizes = [int64s(shape), shape.length];
    if (!range) return adopt(context, context.call("record_input", handle, dtypeCode(dtype), ...sizes));
    return adopt(context, context.call("record_index", handle, ...sizes, int64(range[0]), int64(range[1])));
  }

  record(f: (...args: Tensor[]) => unknown, args: Value[], options: CompileOptions): void {
    recording = true;
    try {
      scope(() => this.#finish(f(...args.map((arg, i) => this.#input(arg, options.integers?.[i])))));
    } catch (error) {
      this.dispose();
      throw error;
    } finally {
      recording = false;
    }
  }

  #finish(result: unknown): void {
    const outputs = result === undefined ? [] : leaves(result as Tree<Tensor>);
    withHandles(outputs, (context, handles) =>
      context.check("record_end", this.handle, pointers(handles), handles.length), this.context);
    this.#structure = mapTree(result, () => null);
    this.#count = outputs.length;
  }

  run(args: Value[]): unknown {
    const outputs = withHandles(args, (context, handles) =>
      adoptAll(context, this.#count, (out) =>
        context.call("run", this.handle, pointers(handles), handles.length, out, this.#count)), this.context);
    return refill(this.#structure, outputs);
  }
}

/**
 * Records `f` at its first call, and replays that afterwards. It sees numbers as tensors too.
 * Variables that it captures are read and assigned at each call; other captured tensors are constants.
 */
export function compile<R extends Tree<Tensor> | void>(f: (...args: Tensor[]) => R, options: CompileOptions = {}): Compiled<R> {
  const programs = new Map<string, Program>();

  function find(context: Context, args: Value[]): Program {
    const key = [context.id, ...args.map((arg) => `${arg.dtype} ${arg.shape}`)].join(";");
    let program = programs.get(key);
    programs.delete(key); // a Map keeps its order, so the least recently used comes first
    if (!program || program.suspect) {
      program?.dispose();
      (program = new Program(context)).record(f, args, options);
    }
    for (const [oldKey, old] of programs) {
      if (programs.size < (options.maxPrograms ?? 64)) break;
      old.dispose();
      programs.delete(oldKey);
    }
    programs.set(key, program);
    return program;
  }

  const call = (...given: (Value | number)[]) => scope(() => {
    const context = contextOf(given, options.context);
    const args = given.map((arg, i) =>
      typeof arg === "number" ? tensor(arg, { context, dtype: options.integers?.[i] ? "i32" : "f32" }) : arg);
    // A replay has no history, and recordings do not nest, so there the function is traced.
    return (recording || isDifferentiating() ? f(...(args as Tensor[])) : find(context, args).run(args)) as R;
  });

  const dispose = () => {
    programs.forEach((program) => program.dispose());
    programs.clear();
  };
  return Object.assign(call, { dispose, [Symbol.dispose]: dispose }) as Compiled<R>;
}
