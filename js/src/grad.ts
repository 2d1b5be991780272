// Gradients, over tensors and variables in nested arrays and objects. They nest.
import { rethrowingRules } from "./custom_gradient.js";
import { pointers } from "./marshal.js";
import { scope } from "./resource.js";
import { adoptAll, contextOf, op, withHandles, type Tensor, type Value } from "./tensor.js";
import { leaves, refill, type Mapped, type Tree } from "./tree.js";

/** The structure of `P`, with tensors in it. */
export type Tensors<P> = Mapped<P, Value, Tensor>;

let depth = 0;

/** Runs `body` on stand-ins for the inputs, whose history outlasts any evaluation on the way. */
function watching<T>(inputs: unknown, body: (watched: Tensor[]) => T): T {
  const values = leaves(inputs as Tree<Value>);
  const context = contextOf(values);
  const watched: Tensor[] = [];
  depth++;
  try {
    return scope(() => {
      for (const value of values) watched.push(op("watch", [value]));
      return rethrowingRules(() => body(watched));
    });
  } finally {
    depth--;
    watched.forEach(() => context.call("unwatch", context.handle));
  }
}

/** Turns `f`, which gives one element, into a function that also gives the gradient by its first argument. */
export function valueAndGrad<P extends object, Rest extends unknown[]>(f: (inputs: P, ...rest: Rest) => Tensor) {
  return (inputs: P | Mapped<P, Tensor, Value>, ...rest: Rest): [Tensor, P] =>
    watching(inputs, (watched) => {
      const loss = f(refill(inputs, watched) as P, ...rest);
      const grads = withHandles([loss, ...watched], (context, [output, ...handles]) =>
        adoptAll(context, handles.length, (out) => context.call("grad", output, pointers(handles), handles.length, out)));
      return [loss, refill(inputs, grads) as P];
    });
}

/** The same, for the gradient alone. */
export function grad<P extends object, Rest extends unknown[]>(f: (inputs: P, ...rest: Rest) => Tensor) {
  const both = valueAndGrad(f);
  return (...args: Parameters<typeof both>): P => scope(() => both(...args)[1]);
}

/** Gives f(inputs), and the gradient of its sum weighted by `cotangents`, which has its structure. */
export function vjp<P extends object, R extends Tree<Tensor>>(
  f: (inputs: Tensors<P>) => R, inputs: P, cotangents: Tree<Value>,
): [R, Tensors<P>] {
  return watching(inputs, (watched) => {
    const result = f(refill(inputs, watched) as Tensors<P>);
    const [outputs, weights] = [leaves<Tensor>(result), leaves(cotangents)];
    const n = outputs.length;
    if (weights.length !== n) throw new RangeError(`expected ${n} cotangents, but got ${weights.length}`);
    const grads = withHandles([...outputs, ...weights, ...watched], (context, handles) => {
      const [ys, gs, xs] = [handles.slice(0, n), handles.slice(n, 2 * n), handles.slice(2 * n)].map(pointers);
      return adoptAll(context, xs.length, (out) => context.call("vjp", ys, gs, n, xs, xs.length, out));
    });
    return [result, refill(inputs, grads) as Tensors<P>];
  });
}

/** Whether a function is being differentiated now. */
export const isDifferentiating = () => depth > 0;
