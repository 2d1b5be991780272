// Makes the ops methods too, so that they chain: x.mul(2).tanh().sum().
import { NOT_METHODS } from "../generated/calls.js";
import * as ops from "./ops.js";
import { Value } from "../tensor/tensor.js";

const FUNCTIONS_ONLY = [...NOT_METHODS, "broadcastArrays", "einsum", "meshgrid"] as const;

type Method<F> = F extends (first: never, ...rest: infer Rest) => infer Result ? (...rest: Rest) => Result : never;
type Methods = { [Name in Exclude<keyof typeof ops, (typeof FUNCTIONS_ONLY)[number]>]: Method<(typeof ops)[Name]> };

declare module "../tensor/tensor.js" {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- it merges with the class
  interface Value extends Methods {}
}

for (const [name, op] of Object.entries(ops)) {
  if ((FUNCTIONS_ONLY as readonly string[]).includes(name)) continue;
  const value = function (this: Value, ...rest: unknown[]) {
    return (op as (...args: unknown[]) => unknown)(this, ...rest);
  };
  Object.defineProperty(Value.prototype, name, { value });
}
