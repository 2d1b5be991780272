// Variables: the one thing that changes.
import type { Context } from "./context.js";
import { integer } from "./marshal.js";
import { adopt, Value, withHandles, type Operand, type Tensor } from "./tensor.js";

/** Any op takes a variable, and uses the value that it has then. No scope owns one. */
export class Variable extends Value {
  /** @internal Made by `variable`. `release` is the C function that frees it. */
  constructor(context: Context, handle: number, release = "variable_release") {
    super(context, handle, release);
  }

  /** @internal */
  override acquire(): number {
    return this.context.call("value", this.handle);
  }

  /** The value now. Later assignments do not change this tensor. */
  get value(): Tensor {
    return adopt(this.context, this.acquire());
  }

  /** `value` is broadcast and cast. */
  assign(value: Operand): void {
    withHandles([value], (context, [handle]) => context.check("assign", this.handle, handle), this.context);
  }

  /** Replaces as many positions along `axis` as `rows` has, from `start`. */
  assignRows(start: Operand, rows: Value, axis = 0): void {
    withHandles([start, rows], (context, handles) =>
      context.check("assign_rows", this.handle, integer(axis), ...handles), this.context);
  }
}

export function variable(initial: Value): Variable {
  return withHandles([initial], (context, [handle]) => new Variable(context, context.call("variable_new", handle)));
}
