// Makes the ops methods too, so that they chain: x.mul(2).tanh().sum().
import * as ops from "./ops.js";
import { Value, type Tensor } from "../tensor/tensor.js";

type Method<F> = F extends (first: never, ...rest: infer Rest) => void ? (...rest: Rest) => Tensor : never;
type Methods = { [Name in Exclude<keyof typeof ops, "concat" | "stack">]: Method<(typeof ops)[Name]> };

declare module "../tensor/tensor.js" {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- it merges with the class
  interface Value extends Methods {}
}

for (const [name, op] of Object.entries(ops)) {
  if (name === "concat" || name === "stack") continue;
  const value = function (this: Value, ...rest: unknown[]) {
    return (op as (...args: unknown[]) => Tensor)(this, ...rest);
  };
  Object.defineProperty(Value.prototype, name, { value });
}
