// Optimisers, with PyTorch's update rules.
import { ANYTHING, BOOLEAN, checkArgument, checked, checker, checkMethods, fields, FINITE, FUNCTION, kind, listOf, NUMBER, RECORD, type Kind } from "../core/arguments.js";
import { withStrings } from "../files/save.js";
import { pack, POINTER_BYTES, pointers } from "../core/marshal.js";
import { PARAMETER_GROUP, STEP_OPTIONS } from "../generated/abi.js";
import { Resource } from "../tensor/resource.js";
import { adopt, adoptAll, announce, contextOf, VALUE, withHandles, type Tensor, type Value } from "../tensor/tensor.js";
import { leaves, named, refill, type Tree } from "../tensor/tree.js";
import { Variable } from "../tensor/variable.js";
import { differentiate, type Tensors, type valueAndGrad } from "../transforms/grad.js";

/** What SGD and AdamW both take. `Own` is what a group can set for itself. */
export interface StepOptions<Own> {
  /** Other settings for some of the parameters. A group's `lr` keeps its ratio to the optimiser's. */
  groups?: (Own & { params: Tree<Variable> })[];
  /** Parameters that have no state and never change. Their gradients are not computed. */
  frozen?: Tree<Variable>;
  /** The rate rises from 0, and if there is a total, falls along a cosine to `finalRatio` of itself. */
  schedule?: { warmupSteps?: number; totalSteps?: number; finalRatio?: number };
  /** Every nth call of `step` updates, with the mean of their gradients. */
  accumulate?: number;
  maxGradNorm?: number;
  /** Dynamic loss scaling, for gradients from the optimiser's `valueAndGrad`. `{}` is the defaults. */
  lossScale?: { initial?: number; growthFactor?: number; backoffFactor?: number; growthInterval?: number };
}

type Settings = SGDSettings & AdamWSettings;

const POSITIVE = kind("a number above 0", (value) => typeof value === "number" && value > 0);
const STEPS = kind("a 32-bit integer", (value) => typeof value === "number" && value === (value | 0));

function optionsChecker(name: string, own: Record<string, Kind>) {
  const group = fields({ params: ANYTHING, ...own }, "params");
  return checker(name, {
    parameters: ANYTHING,
    "options?": fields({
      ...own,
      groups: { ...listOf("a list of groups", RECORD), inspect: (list) => (list as unknown[]).forEach((each) => group.inspect!(each, name)) },
      frozen: ANYTHING,
      schedule: fields({ warmupSteps: STEPS, totalSteps: kind("an integer above 0", (n) => STEPS.test(n) && POSITIVE.test(n)), finalRatio: FINITE }),
      accumulate: STEPS,
      maxGradNorm: POSITIVE,
      lossScale: fields({ initial: POSITIVE, growthFactor: FINITE, backoffFactor: FINITE, growthInterval: STEPS }),
    }),
  });
}

/** For each variable, its group's number from 1, or 0. */
function groupNumbers(variables: Variable[], members: Tree<Variable>[]): number[] {
  const numbers = new Map(variables.map((v) => [v, 0]));
  members.forEach((tree, i) => leaves(tree).forEach((v) => {
    const was = numbers.get(v);
    if (was === undefined) throw new RangeError("groups and frozen must hold variables that are among the parameters");
    if (was && was <= i && i < members.length - 1) throw new RangeError("a parameter is in two groups");
    numbers.set(v, i + 1);
  }));
  return variables.map((v) => numbers.get(v)!);
}

/** The C groups, each of which takes what it leaves out from those before it in its list. */
const packGroups = (lists: (Settings & { frozen?: boolean })[][]) => Uint8Array.from(lists.flatMap((list) => {
  const { lr, betas, ...rest } = Object.fromEntries(list.flatMap(Object.entries).filter(([, value]) => value !== undefined));
  return [...pack(PARAMETER_GROUP, { ...rest, learningRate: lr, beta1: betas?.[0], beta2: betas?.[1] })];
}));

/** @internal A variable that is valid for as long as the optimiser that owns it. */
export class State extends Variable {
  constructor(readonly owner: Optimizer, handle: number, readonly isRate: boolean) {
    super(owner.context, handle, "");
  }

  override get handle(): number {
    return this.owner.handle && super.handle;
  }
}

/** What SGD and AdamW share. A variable that is among the parameters twice is tied. */
export abstract class Optimizer extends Resource {
  readonly #paths: string[];
  readonly #frozen: boolean[];
  #lr: number;

  /** @internal `rule` is a tnw_update_rule. */
  protected constructor(rule: number, defaults: Settings, parameters: Tree<Variable>, options: Settings & StepOptions<Settings> = {}) {
    const { groups = [], frozen = [], schedule, accumulate, maxGradNorm, lossScale, ...own } = options;
    const byPath = named(parameters);
    const variables = [...byPath.values()];
    if (!variables.every((v) => v instanceof Variable)) throw new TypeError("parameters must be variables");
    const context = contextOf(variables);
    const handles = pointers(variables.map((v) => v.handle));
    const numbers = groupNumbers(variables, [...groups.map((group) => group.params), frozen]);
    const all = [{}, ...groups, { frozen: true }].map((group) => [defaults, own, group]);
    const step = pack(STEP_OPTIONS, { ...schedule, ...lossScale, accumulate, maxGradNorm, lossScale: lossScale && (lossScale.initial ?? 65536) });
    super(context, context.call("optimizer_new", context.handle, rule, handles, Uint32Array.from(numbers), handles.length,
      packGroups(all), all.length, step), "optimizer_release");
    context.check("optimizer_status", this.handle);
    this.#paths = [...byPath.keys()];
    withStrings(context, [this.#paths], ([names]) => context.check("optimizer_name_parameters", this.handle, names, handles.length));
    this.#frozen = numbers.map((number) => number > groups.length);
    this.#lr = own.lr ?? defaults.lr!;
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

  /** The rate of the next update, after the schedule. */
  currentLr(): Tensor {
    return adopt(this.context, this.context.call("optimizer_current_rate", this.handle));
  }

  /** The norm of the latest step's gradients, before clipping. It needs `maxGradNorm` or `lossScale`. */
  gradNorm(): Tensor {
    return adopt(this.context, this.context.call("optimizer_grad_norm", this.handle));
  }

  /** As `tw.valueAndGrad`. With `lossScale`, the backward pass is scaled, and this gives the true loss and gradients. */
  valueAndGrad<P extends object, Rest extends unknown[]>(f: (inputs: P, ...rest: Rest) => Tensor): ReturnType<typeof valueAndGrad<P, Rest>> {
    return differentiate(f, (context, ...args) => context.call("optimizer_grad", this.handle, ...args));
  }

  /** Assigns the parameters their next values, lazily. `grads` has the parameters' structure. */
  step(grads: Tree<Tensor>): void {
    const byPath = named(grads);
    const missing = this.#paths.find((path, i) => !byPath.has(path) && !this.#frozen[i]);
    if (missing !== undefined) throw new RangeError(`no gradient for the parameter "${missing}"`);
    const given = this.#paths.map((path, i) => {
      const grad = byPath.get(path);
      byPath.delete(path);
      if (this.#frozen[i]) return undefined;
      checkArgument("step", `the gradient "${path}"`, VALUE, grad);
      return grad;
    });
    if (byPath.size) throw new RangeError(`no parameter for the gradient "${[...byPath.keys()][0]}"`);
    withHandles(given, (context, handles) =>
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

checkMethods(Optimizer, { step: { grads: ANYTHING }, valueAndGrad: { f: FUNCTION }, currentLr: {}, gradNorm: {}, evaluate: {}, state: {} });

export interface SGDSettings {
  lr?: number;
  momentum?: number;
  weightDecay?: number;
  nesterov?: boolean;
}

export interface SGDOptions extends SGDSettings, StepOptions<SGDSettings> {}

const checkSGD = optionsChecker("SGD", { lr: FINITE, momentum: FINITE, weightDecay: FINITE, nesterov: BOOLEAN });

/** Stochastic gradient descent, with optional momentum. */
export class SGD extends Optimizer {
  constructor(parameters: Tree<Variable>, options?: SGDOptions);
  constructor(...args: [Tree<Variable>, SGDOptions?]) {
    checkSGD(args);
    super(0, { lr: 1e-3 }, ...args);
  }
}

export interface AdamWSettings {
  lr?: number;
  betas?: number[];
  eps?: number;
  weightDecay?: number;
}

export interface AdamWOptions extends AdamWSettings, StepOptions<AdamWSettings> {}

const checkAdamW = optionsChecker("AdamW", { lr: FINITE, betas: listOf("two numbers", FINITE, 2, 2), eps: FINITE, weightDecay: FINITE });

/** Adam, with decoupled weight decay. The defaults are PyTorch's. */
export class AdamW extends Optimizer {
  constructor(parameters: Tree<Variable>, options?: AdamWOptions);
  constructor(...args: [Tree<Variable>, AdamWOptions?]) {
    checkAdamW(args);
    super(1, { lr: 1e-3, betas: [0.9, 0.999], eps: 1e-8, weightDecay: 0.01 }, ...args);
  }
}

/** The gradients, scaled down if the 2-norm of them all is over `maxNorm`; and that norm, in f32. */
export const clipByGlobalNorm = checked("clipByGlobalNorm", { grads: ANYTHING, maxNorm: NUMBER },
  <G extends Tree<Value>>(grads: G, maxNorm: number): [Tensors<G>, Tensor] => {
    const given = leaves<Value>(grads);
    for (const grad of given) checkArgument("clipByGlobalNorm", "each gradient", VALUE, grad);
    const count = given.length;
    const results = withHandles(given, (context, handles) => adoptAll(context, count + 1, (out) =>
      context.call("clip_by_global_norm", pointers(handles), count, maxNorm, out, out + count * POINTER_BYTES)));
    return [refill(grads, results) as Tensors<G>, results[count]];
  });
