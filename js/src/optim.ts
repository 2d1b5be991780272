// Optimisers, with PyTorch's update rules.
import { pointers, struct } from "./marshal.js";
import { Resource } from "./resource.js";
import { contextOf, withHandles, type Tensor } from "./tensor.js";
import { named, type Tree } from "./tree.js";
import { Variable } from "./variable.js";

/** A variable that is valid for as long as the optimiser that owns it. */
class State extends Variable {
  constructor(private readonly owner: Optimizer, handle: number) {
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
    this.#lr = lr;
  }

  /** The learning rate. Setting it also reaches functions that are already compiled. */
  get lr(): number {
    return this.#lr;
  }

  set lr(value: number) {
    this.context.check("optimizer_set_learning_rate", this.handle, value);
    this.#lr = value;
  }

  /** Assigns the parameters their next values, lazily. `grads` has the parameters' structure. */
  step(grads: Tree<Tensor>): void {
    const byPath = named(grads);
    const missing = this.#paths.find((path) => !byPath.has(path));
    if (missing !== undefined) throw new RangeError(`no gradient for the parameter "${missing}"`);
    withHandles(this.#paths.map((path) => byPath.get(path)), (context, handles) =>
      context.check("optimizer_step", this.handle, pointers(handles), handles.length), this.context);
  }

  /** Queues the steps so far. A loop that is not compiled calls this after each step's scope. */
  evaluate(): void {
    this.context.check("optimizer_eval", this.handle);
  }

  /** The state by name, for checkpoints: "step", "learning_rate", "0.exp_avg" and so on. */
  state(): Record<string, Variable> {
    const { context, handle } = this;
    const entry = (_: unknown, i: number) => [
      context.text(context.call("optimizer_state_name", handle, i)).replace("optimizer.", ""),
      new State(this, context.call("optimizer_state", handle, i)),
    ];
    return Object.fromEntries(Array.from({ length: context.call("optimizer_state_count", handle) }, entry));
  }
}

export class SGD extends Optimizer {
  constructor(parameters: Tree<Variable>, { lr = 1e-3, momentum = 0, weightDecay = 0, nesterov = false } = {}) {
    super("sgd", parameters, lr, struct("bdd", nesterov, momentum, weightDecay));
  }
}

export class AdamW extends Optimizer {
  constructor(parameters: Tree<Variable>, { lr = 1e-3, betas = [0.9, 0.999], eps = 1e-8, weightDecay = 0.01 } = {}) {
    super("adamw", parameters, lr, struct("dddd", betas[0], betas[1], eps, weightDecay));
  }
}
