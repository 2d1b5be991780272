// Gradient rules written in JavaScript, which the core calls back.
import { checkArgument, checked, either, FUNCTION, listOf, oneOf } from "../core/arguments.js";
import type { Context } from "../runtime/context.js";
import { int64s, pointers } from "../core/marshal.js";
import { scope } from "../tensor/resource.js";
import { adopt, contextOf, VALUE, VALUES, withHandles, type Tensor, type Value } from "../tensor/tensor.js";

/** Gives a gradient for each input; undefined is zero. */
export type Backward = (cotangent: Tensor, inputs: Tensor[]) => (Tensor | undefined)[];

const GRADIENTS = listOf("a list of tensors, with undefined for zero", either(VALUE, oneOf(undefined, null)));

let failure: { error: unknown } | undefined;

/** C cannot unwind, so a rule's exception waits here until the gradient call is over. */
export function rethrowingRules<T>(differentiate: () => T): T {
  failure = undefined;
  try {
    return differentiate();
  } catch (error) {
    throw (failure as { error: unknown } | undefined)?.error ?? error;
  }
}

function applyRule(context: Context, rule: Backward, cotangent: number, inputs: number, count: number, grads: number) {
  const { core } = context;
  const given = Array.from({ length: count }, (_, i) => adopt(context, core.view.getUint32(inputs + 4 * i, true)));
  const results = rule(adopt(context, cotangent), given);
  checkArgument("customGradient", "the rule's result", GRADIENTS, results);
  if (results.length !== count) throw new RangeError(`expected ${count} gradients, but got ${results.length}`);
  contextOf(results, context);
  results.forEach((result, i) => {
    // This gives the core's scope a reference of its own, which outlasts the wrapper's.
    const handle = result ? context.call("reshape", result.acquire(), int64s(result.shape), result.shape.length) : 0;
    core.view.setUint32(grads + 4 * i, handle, true);
  });
}

function callbackFor(context: Context, rule: Backward): number {
  return context.core.callback((_: number, cotangent: number, inputs: number, count: number, grads: number) => {
    const outer = context.inCoreScope;
    context.inCoreScope = true;
    try {
      scope(() => applyRule(context, rule, cotangent, inputs, count, grads));
    } catch (error) {
      failure = { error };
      const refusal = context.call("zeros", context.handle, 0, 0, 0); // no dtype, so an error tensor
      if (count) context.core.view.setUint32(grads, refusal, true);
    } finally {
      context.inCoreScope = outer;
    }
  }, "viiiii");
}

const releasers = new WeakMap<Context, number>();

/** `output`, whose gradient goes to `inputs` by `backward` instead of through its own history. */
export const customGradient = checked("customGradient", { output: VALUE, inputs: VALUES, backward: FUNCTION },
  (output: Value, inputs: readonly Value[], backward: Backward): Tensor => {
    return withHandles([output, ...inputs], (context, [result, ...handles]) => {
      const { core } = context;
      if (!releasers.has(context)) releasers.set(context, core.callback((rule: number) => core.releaseCallback(rule), "vi"));
      const rule = callbackFor(context, backward);
      const args = [result, pointers(handles), handles.length, rule, rule, releasers.get(context)!];
      return adopt(context, context.call("custom_gradient", ...args));
    });
  });
