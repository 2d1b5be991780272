// Renumbers a module's functions and locals so that gzip finds more repeats. No instruction is added,
// removed or moved within its function.
import { groupByType, renumberLocals } from "./locals.mjs";
import { readModule, renumberFunctions, writeModule } from "./module.mjs";
import { orderBySimilarity } from "./order.mjs";

/** @param {Uint8Array} bytes */
export function pack(bytes) {
  const module = readModule(bytes);
  module.functions.forEach(groupByType);
  renumberLocals(module); // This brings out which functions are alike.
  renumberFunctions(module, orderBySimilarity(module));
  renumberLocals(module);
  return writeModule(module);
}
