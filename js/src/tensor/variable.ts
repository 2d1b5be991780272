// Variables: the one thing that changes.
import { checked, checkMethods, instanceOf, INTEGER } from "../core/arguments.js";
import type { Context } from "../runtime/context.js";
import { integer } from "../core/marshal.js";
import { adopt, announce, OPERAND, relinquish, storable, VALUE, Value, withHandles, type Operand, type Tensor } from "./tensor.js";

/** Any op takes a variable, and uses the value that it has then. No scope owns one. */
export class Variable extends Value {
  /** @internal The tensor that it was when `watched` was set. */
  watchedFrom = 0;

  /** @internal Made by `variable`. `release` is the C function that frees it. */
  constructor(context: Context, handle: number, release = "variable_release") {
    super(context, handle, release);
    announce(this);
  }

  /** @internal */
  override get [Symbol.toStringTag](): string {
    return "Variable";
  }

  /** @internal */
  override acquire(): number {
    const now = this.context.call("value", this.handle);
    if (!this.watched) return now;
    relinquish(this.context, now);
    if (now === this.watchedFrom) return this.watched.acquire();
    throw new TypeError("a Variable was changed, and then used, inside the function that is differentiated by it: change it afterwards");
  }

  /** The value now. Later assignments do not change this tensor. */
  get value(): Tensor {
    return adopt(this.context, this.acquire());
  }

  /** `value` is broadcast and cast. */
  assign(value: Operand): void {
    withHandles([storable("assign", this, value)], (context, [handle]) => context.check("assign", this.handle, handle), this.context);
  }

  /** Replaces as many positions along `axis` as `rows` has, from `start`. */
  assignRows(start: Operand, rows: Value, axis = 0): void {
    withHandles([start, rows], (context, handles) =>
      context.check("assign_rows", this.handle, integer(axis), ...handles), this.context);
  }
}

/** @internal */
export const VARIABLE = instanceOf("a Variable", Variable);

checkMethods(Variable, { assign: { value: OPERAND }, assignRows: { start: OPERAND, rows: VALUE, "axis?": INTEGER } });

/** A variable that starts with this value. */
export const variable = checked("variable", { initial: VALUE }, (initial: Value): Variable => {
  return withHandles([initial], (context, [handle]) => new Variable(context, context.call("variable_new", handle)));
});
