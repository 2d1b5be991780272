// Gradients, over tensors and variables in nested arrays, Maps and objects. They nest.
import { ANYTHING, checkArgument, checked, FUNCTION } from "../core/arguments.js";
import { rethrowingRules } from "./custom_gradient.js";
import { pointers } from "../core/marshal.js";
import type { Context } from "../runtime/context.js";
import { scope } from "../tensor/resource.js";
import { adopt, adoptAll, contextOf, OPERAND, Tensor, withHandles, type Value } from "../tensor/tensor.js";
import { leaves, mapTree, named, refill, type Mapped, type Tree } from "../tensor/tree.js";
import { Variable } from "../tensor/variable.js";

/** The structure of `P`, with tensors in it. */
export type Tensors<P> = Mapped<P, Value, Tensor>;

let differentiated: Context | undefined;

/** Has ops read `watched` in place of `value`, until the result is called. */
function redirect(value: Value, watched: Tensor): () => void {
  const outer = value.watched;
  if (value instanceof Variable && !outer) value.watchedFrom = new Tensor(value.context, value.acquire()).handle;
  value.watched = watched;
  return () => (value.watched = outer);
}

/**
 * For each input, the objects through which the function may read it other than by its argument: a
 * variable, or a tensor in a field of a class instance, and whatever those stand in for. Ops on these
 * are redirected to the watched input. Any other captured tensor is a constant.
 */
function aliasesOf(inputs: unknown): Value[][] {
  const found: Value[][] = [];
  const taken = new Set<Value>();
  mapTree(inputs, (leaf, _, inInstance) => {
    const { origin } = leaf as Value;
    const aliases = [];
    let alias = inInstance || leaf instanceof Variable ? (leaf as Value) : origin?.watched === leaf ? origin : undefined;
    for (; alias && !taken.has(alias); alias = alias.origin) {
      taken.add(alias);
      aliases.push(alias);
    }
    found.push(aliases);
  });
  return found;
}

/** Runs `body` on stand-ins for the inputs, whose history outlasts any evaluation on the way. */
function watching<T>(inputs: unknown, body: (watched: Tensor[]) => T): T {
  const values = leaves(inputs as Tree<Value>);
  for (const value of values) checkArgument("grad", "each input", OPERAND, value);
  const context = contextOf(values);
  const watched: Tensor[] = [];
  const undo: (() => void)[] = [];
  const outer = differentiated;
  differentiated = context;
  try {
    return scope(() => {
      for (const value of values) watched.push(withHandles([value], (context, [handle]) => adopt(context, context.call("watch", handle))));
      aliasesOf(inputs).forEach((aliases, i) => {
        watched[i].origin = aliases[0];
        undo.push(...aliases.map((alias) => redirect(alias, watched[i])));
      });
      return rethrowingRules(() => body(watched));
    });
  } finally {
    differentiated = outer;
    undo.forEach((step) => step());
    watched.forEach(() => context.call("unwatch", context.handle));
  }
}

/** The cotangents in the order of the outputs, whatever the order of their keys. */
function matching(outputs: Tree<Tensor>, cotangents: Tree<Value>): Value[] {
  const [paths, given] = [[...named(outputs).keys()], named(cotangents)];
  if (given.size !== paths.length) throw new RangeError(`expected ${paths.length} cotangents, but got ${given.size}`);
  const missing = paths.find((path) => !given.has(path));
  if (missing !== undefined) throw new RangeError(`vjp: no cotangent for the output "${missing}": give them the outputs' structure`);
  return paths.map((path) => given.get(path)!);
}

/** @internal `backward` calls tnw_grad, or a function with the same arguments. */
export function differentiate<P extends object, Rest extends unknown[]>(
  f: (inputs: P, ...rest: Rest) => Tensor, backward: (context: Context, ...args: (number | Uint32Array)[]) => number,
) {
  return (inputs: P | Mapped<P, Tensor, Value>, ...rest: Rest): [Tensor, P] =>
    watching(inputs, (watched) => {
      const loss = f(refill(inputs, watched) as P, ...rest);
      checkArgument("grad", "the function's result", OPERAND, loss);
      const grads = withHandles([loss, ...watched], (context, [output, ...handles]) =>
        adoptAll(context, handles.length, (out) => backward(context, output, pointers(handles), handles.length, out)));
      return [loss, refill(inputs, grads) as P];
    });
}

/** Turns `f`, which gives one element, into a function that also gives the gradient by its first argument. */
export const valueAndGrad = checked("valueAndGrad", { f: FUNCTION },
  <P extends object, Rest extends unknown[]>(f: (inputs: P, ...rest: Rest) => Tensor) =>
    differentiate(f, (context, ...args) => context.call("grad", ...args)));

/** As `valueAndGrad`, for the gradient alone. */
export const grad = checked("grad", { f: FUNCTION },
  <P extends object, Rest extends unknown[]>(f: (inputs: P, ...rest: Rest) => Tensor) => {
    const both = valueAndGrad(f);
    return (...args: Parameters<typeof both>): P => scope(() => both(...args)[1]);
  });

/** Gives f(inputs), and the gradient of its sum weighted by `cotangents`, which has its structure. */
export const vjp = checked("vjp", { f: FUNCTION, inputs: ANYTHING, cotangents: ANYTHING },
  <P extends object, R extends Tree<Tensor>>(
    f: (inputs: Tensors<P>) => R, inputs: P, cotangents: Tree<Value>,
  ): [R, Tensors<P>] => {
    return watching(inputs, (watched) => {
      const result = f(refill(inputs, watched) as Tensors<P>);
      const [outputs, weights] = [leaves<Tensor>(result), matching(result, cotangents)];
      for (const output of outputs) checkArgument("vjp", "each of the function's results", OPERAND, output);
      for (const weight of weights) checkArgument("vjp", "each of cotangents", OPERAND, weight);
      const n = outputs.length;
      const grads = withHandles([...outputs, ...weights, ...watched], (context, handles) => {
        const [ys, gs, xs] = [handles.slice(0, n), handles.slice(n, 2 * n), handles.slice(2 * n)].map(pointers);
        return adoptAll(context, xs.length, (out) => context.call("vjp", ys, gs, n, xs, xs.length, out));
      });
      return [result, refill(inputs, grads) as Tensors<P>];
    });
  });

/** The context of the function that is being differentiated now, if any. */
export const differentiating = () => differentiated;
