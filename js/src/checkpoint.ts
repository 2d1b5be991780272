// Variables and an optimiser's state, to and from a safetensors file.
import { ANYTHING, checked, instanceOf } from "./arguments.js";
import { loadFile } from "./files.js";
import { quote } from "./files_header.js";
import { saveSafetensors } from "./files_save.js";
import { SOURCE, type FileSource } from "./files_source.js";
import { Optimizer } from "./optim.js";
import type { Tensor } from "./tensor.js";
import { named, type Tree } from "./tree.js";
import type { Variable } from "./variable.js";

const STATE = { variables: ANYTHING, "optimizer?": instanceOf("an optimizer", Optimizer) };

// An empty key adds nothing to the paths under it.
const stateOf = (variables: Tree<Variable>, optimizer?: Optimizer) =>
  named<Variable>({ "": variables, optimizer: optimizer?.state() ?? {} });

/** A safetensors file of the variables and the optimiser's state, as the C API writes it. */
export const saveCheckpoint = checked("saveCheckpoint", STATE,
  async (variables: Tree<Variable>, optimizer?: Optimizer) =>
    saveSafetensors(Object.fromEntries(stateOf(variables, optimizer))));

/** Each variable must be in the file, with its shape and dtype. After a failure none has changed. */
export const loadCheckpoint = checked("loadCheckpoint", { from: SOURCE, ...STATE },
  async (from: FileSource, variables: Tree<Variable>, optimizer?: Optimizer): Promise<void> => {
    const state = stateOf(variables, optimizer);
    const { tensors } = await loadFile(from, { context: [...state.values()][0]?.context, names: [...state.keys()] });
    const describe = (value: Tensor | Variable) => `${value.dtype} [${value.shape.join(", ")}]`;
    try {
      for (const [name, variable] of state) {
        const [found, wanted] = [describe(tensors[name]), describe(variable)];
        if (found !== wanted) throw new RangeError(`checkpoint: ${quote(name)} is ${found} in the file, not ${wanted}`);
      }
      const lr = optimizer && (await tensors["optimizer.learning_rate"].read())[0];
      for (const [name, variable] of state) variable.assign(tensors[name]);
      if (optimizer) optimizer.lr = lr!;
    } finally {
      for (const tensor of Object.values(tensors)) tensor.dispose();
    }
  });
