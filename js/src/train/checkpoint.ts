// Variables and an optimiser's state, to and from a safetensors file. The core decides on the names.
import { ANYTHING, checkArgument, checked, instanceOf } from "../core/arguments.js";
import { CHECKPOINT_KEY, CHECKPOINT_VERSION } from "../generated/abi.js";
import { current, type Context } from "../runtime/context.js";
import { VALUE as BAD_VALUE } from "../core/error.js";
import { loadChosen } from "../files/files.js";
import { saveSafetensors, withStrings } from "../files/save.js";
import { SOURCE, type FileSource } from "../files/source.js";
import { pointers } from "../core/marshal.js";
import { Optimizer, State } from "./optim.js";
import { scope } from "../tensor/resource.js";
import { adopt, VALUE, type Tensor, type Value } from "../tensor/tensor.js";
import { named, type Tree } from "../tensor/tree.js";
import { variable, Variable, VARIABLE } from "../tensor/variable.js";

const STATE = { variables: ANYTHING, "optimizer?": instanceOf("an optimizer", Optimizer) };

// An empty key adds nothing to the paths under it.
const stateOf = <T>(variables: Tree<T>, optimizer?: Optimizer) =>
  named({ "": variables, optimizer: optimizer?.state() ?? {} } as Tree<T>);

const contextFor = (state: Map<string, Value>) => [...state.values()][0]?.context ?? current();

/** Gives `use` the core's checkpoint. It borrows the variables, so it must not be kept across an await. */
function withCheckpoint<T>(context: Context, state: Map<string, Variable>, use: (checkpoint: number) => T): T {
  const variables = [...state.values()];
  if (variables.some((v) => v.context !== context)) throw new RangeError("checkpoint: the variables belong to different contexts");
  const checkpoint = withStrings(context, [[...state.keys()]], ([names]) =>
    context.call("checkpoint_open", context.handle, names, pointers(variables.map((v) => v.handle)), state.size));
  if (!checkpoint) throw context.lastError(BAD_VALUE);
  try {
    return use(checkpoint);
  } finally {
    context.call("checkpoint_close", checkpoint);
  }
}

/** Calls the core. A file that does not fit the variables is a RangeError. */
function checkRange(context: Context, name: string, ...args: (number | Uint32Array)[]): void {
  const code = context.call(name, ...args);
  const error = code ? context.lastError(code) : undefined;
  if (error) throw error.kind === "memory" ? error : new RangeError(error.message);
}

/** For each variable its "name" in the file or its "alias", if it has one. */
const texts = (context: Context, checkpoint: number, what: string, length: number) =>
  Array.from({ length }, (_, i) => {
    const text = context.call(`checkpoint_${what}`, checkpoint, i);
    return text ? context.text(text) : undefined;
  });

function save(context: Context, state: Map<string, Variable>): Promise<Uint8Array<ArrayBuffer>> {
  return withCheckpoint(context, state, (checkpoint) => {
    const names = texts(context, checkpoint, "name", state.size) as string[];
    const aliases = texts(context, checkpoint, "alias", state.size).flatMap((alias, i) => (alias ? [[alias, names[i]]] : []));
    const values = new Map(names.map((name, i) => [name, adopt(context, context.call("checkpoint_value", checkpoint, i))]));
    if (values.size < names.length) throw new RangeError("checkpoint: a variable is named like the optimizer's state");
    return saveSafetensors(values, { [CHECKPOINT_KEY]: CHECKPOINT_VERSION, ...Object.fromEntries(aliases) });
  });
}

/** A safetensors file of the variables and the optimiser's state, as the C API writes it. */
export const saveCheckpoint = checked("saveCheckpoint", STATE, async (variables: Tree<Variable>, optimizer?: Optimizer) => {
  const given = stateOf<Value>(variables, optimizer);
  given.forEach((value, name) => checkArgument("saveCheckpoint", `"${name}"`, VALUE, value));
  const state = new Map([...given].map(([name, value]) => [name, value instanceof Variable ? value : variable(value)]));
  try {
    return scope(() => ({ file: save(contextFor(state), state) })).file;
  } finally {
    state.forEach((made, name) => made !== given.get(name) && made.dispose());
  }
});

/** The learning rates among the loaded values. An optimiser caches its `lr`, which must be updated. */
async function ratesIn(state: Map<string, Variable>, values: (Tensor | undefined)[]): Promise<[Optimizer, number][]> {
  const rates = [...state.values()].flatMap((v, i) => (v instanceof State && v.isRate ? [[v.owner, values[i]!] as const] : []));
  return Promise.all(rates.map(async ([owner, rate]): Promise<[Optimizer, number]> => [owner, Number((await rate.read())[0])]));
}

/**
 * Each variable must be in the file, with its shape and dtype. Other tensors there are an error,
 * unless they make up a whole part, such as the optimiser. After a failure nothing has changed.
 */
export const loadCheckpoint = checked("loadCheckpoint", { from: SOURCE, ...STATE },
  async (from: FileSource, variables: Tree<Variable>, optimizer?: Optimizer): Promise<void> => {
    const state = stateOf(variables, optimizer);
    state.forEach((value, name) => checkArgument("loadCheckpoint", `"${name}"`, VARIABLE, value));
    const context = contextFor(state);
    let names: (string | undefined)[] = [];
    const { tensors } = await loadChosen(from, { context }, (file) => withCheckpoint(context, state, (checkpoint) => {
      checkRange(context, "checkpoint_find", checkpoint, file);
      names = texts(context, checkpoint, "name", state.size);
      return names.filter((name) => name !== undefined);
    }));
    try {
      const values = names.map((name) => (name === undefined ? undefined : tensors[name]));
      const rates = await ratesIn(state, values);
      withCheckpoint(context, state, (checkpoint) =>
        checkRange(context, "checkpoint_restore", checkpoint, pointers(values.map((value) => value?.handle ?? 0))));
      for (const [owner, rate] of rates) owner.noteRate(rate);
    } finally {
      for (const tensor of Object.values(tensors)) tensor.dispose();
    }
  });
