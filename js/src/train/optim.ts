// Optimisers, with PyTorch's update rules.
import { ANYTHING, BOOLEAN, checkArgument, checker, checkMethods, fields, FINITE, listOf } from "../core/arguments.js";
import { withStrings } from "../files/save.js";
import { pack, pointers } from "../core/marshal.js";
import { ADAMW_OPTIONS, SGD_OPTIONS } from "../generated/abi.js";
import { Resource } from "../tensor/resource.js";
import { announce, contextOf, VALUE, withHandles, type Tensor } from "../tensor/tensor.js";
import { named, type Tree } from "../tensor/tree.js";
import { Variable } from "../tensor/variable.js";

/** @internal A variable that is valid for as long as the optimiser that owns it. */
export class State extends Variable {
  constructor(readonly owner: Optimizer, handle: number, readonly isRate: boolean) {
    super(owner.context, handle, "");
  }

  override get handle(): number {
    return this.owner.handle && super.handle;
  }
}

export abstract class Optimizer extends Resource {
  readonly #paths: string[];
  #lr: number;

  /** @internal */
  protected constructor(kind: string, parameters: Tree<Variable>, lr: number, options: Uint8Array) {
    const byPath = named(parameters);
    const variables = [...byPath.values()];
    if (!variables.every((v) => v instanceof Variable)) throw new TypeError("parameters must be variables");
    const context = contextOf(variables);
    const handles = pointers(variables.map((v) => v.handle));
    super(context, context.call(`${kind}_new`, context.handle, handles, handles.length, lr, options), "optimizer_release");
    context.check("optimizer_status", this.handle);
    this.#paths = [...byPath.keys()];
    withStrings(context, [this.#paths], ([names]) => context.check("optimizer_name_parameters", this.handle, names, handles.length));
    this.#lr = lr;
    announce(this);
  }

  /** The learning rate. Setting it also reaches functions that are already compiled. */
  get lr(): number {
    return this.#lr;
  }

  set lr(value: number) {
    checkArgument("optimizer", "lr", FINITE, value);
    this.context.check("optimizer_set_learning_rate", this.handle, value);
    this.#lr = value;
  }

  /** @internal For a rate that was loaded. */
  noteRate(value: number): void {
    this.#lr = value;
  }

  /** Assigns the parameters their next values, lazily. `grads` has the parameters' structure. */
  step(grads: Tree<Tensor>): void {
    const byPath = named(grads);
    const missing = this.#paths.find((path) => !byPath.has(path));
    if (missing !== undefined) throw new RangeError(`no gradient for the parameter "${missing}"`);
    if (byPath.size > this.#paths.length)
      throw new RangeError(`no parameter for the gradient "${[...byPath.keys()].find((path) => !this.#paths.includes(path))}"`);
    byPath.forEach((grad, path) => checkArgument("step", `the gradient "${path}"`, VALUE, grad));
    withHandles(this.#paths.map((path) => byPath.get(path)), (context, handles) =>
      context.check("optimizer_step", this.handle, pointers(handles), handles.length), this.context);
  }

  /** Queues the steps so far. A loop that is not compiled calls this after each step's scope. If it throws, the latest step is undone. */
  evaluate(): void {
    this.context.check("optimizer_eval", this.handle);
  }

  /** The state by name, for checkpoints: "step", "learning_rate", "0.exp_avg" and so on. */
  state(): Record<string, Variable> {
    const { context, handle } = this;
    const entry = (_: unknown, i: number) => {
      const name = context.text(context.call("optimizer_state_name", handle, i)).replace("optimizer.", "");
      return [name, new State(this, context.call("optimizer_state", handle, i), name === "learning_rate")];
    };
    return Object.fromEntries(Array.from({ length: context.call("optimizer_state_count", handle) }, entry));
  }
}

checkMethods(Optimizer, { step: { grads: ANYTHING }, evaluate: {}, state: {} });

export interface SGDOptions {
  lr?: number;
  momentum?: number;
  weightDecay?: number;
  nesterov?: boolean;
}

const checkSGD = checker("SGD", {
  parameters: ANYTHING, "options?": fields({ lr: FINITE, momentum: FINITE, weightDecay: FINITE, nesterov: BOOLEAN }),
});

export class SGD extends Optimizer {
  constructor(parameters: Tree<Variable>, options?: SGDOptions);
  constructor(...args: [Tree<Variable>, SGDOptions?]) {
    checkSGD(args);
    const [parameters, { lr = 1e-3, momentum, weightDecay, nesterov } = {}] = args;
    super("sgd", parameters, lr, pack(SGD_OPTIONS, { nesterov, momentum, weightDecay }));
  }
}

export interface AdamWOptions {
  lr?: number;
  betas?: number[];
  eps?: number;
  weightDecay?: number;
}

const checkAdamW = checker("AdamW", {
  parameters: ANYTHING, "options?": fields({ lr: FINITE, betas: listOf("two numbers", FINITE, 2, 2), eps: FINITE, weightDecay: FINITE }),
});

export class AdamW extends Optimizer {
  constructor(parameters: Tree<Variable>, options?: AdamWOptions);
  constructor(...args: [Tree<Variable>, AdamWOptions?]) {
    checkAdamW(args);
    const [parameters, { lr = 1e-3, betas, eps, weightDecay } = {}] = args;
    super("adamw", parameters, lr, pack(ADAMW_OPTIONS, { beta1: betas?.[0], beta2: betas?.[1], eps, weightDecay }));
  }
}
