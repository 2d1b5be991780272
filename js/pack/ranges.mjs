// Splits a function's locals into live ranges, and finds which of them cannot share a local.
import { BLOCK, BR_IF, ELSE, END, IF, LOCAL_GET, LOOP, namesLocal, RETURN, UNREACHABLE } from "./module.mjs";

/**
 * The writes and reads of one value. `uses` are their places in the code. With `fromEntry`, a read
 * may see what the local began with: an argument, or zero.
 * @typedef {{ local: number, uses: number[], conflicts: Set<Range>, fromEntry: boolean }} Range
 */

/** For each instruction, those that can run just before it. */
function predecessors(code) {
  const before = code.map(() => []);
  const open = [{ branches: [] }];
  code.forEach(({ op, depths }, at) => {
    if (op === BLOCK || op === LOOP || op === IF) {
      open.push({ op, start: at, branches: [] });
    } else if (op === ELSE) {
      const block = open.at(-1);
      before[at + 1].push(block.start);
      block.op = ELSE;
      block.branches.push(at);
    } else if (op === END) {
      const block = open.pop();
      before[block.op === LOOP ? block.start : at].push(...block.branches);
      if (block.op === IF) before[at].push(block.start);
    }
    for (const depth of new Set(depths)) open.at(-1 - depth).branches.push(at);
    const goesOn = depths ? op === BR_IF : op !== ELSE && op !== RETURN && op !== UNREACHABLE;
    if (goesOn) before[at + 1]?.push(at);
  });
  return before;
}

const writes = (instruction) => namesLocal(instruction) && instruction.op !== LOCAL_GET;

/** Walks back from each read of a local to its writes. The places on paths that meet get one root. */
function traceLocal(code, before, local, uses) {
  const parents = new Map();
  const root = (at) => {
    let top = at;
    while (parents.has(top)) top = parents.get(top);
    if (top !== at) parents.set(at, top);
    return top;
  };
  const liveBefore = new Set(uses.filter((at) => !writes(code[at])));
  const liveAfter = new Set();
  for (const at of liveBefore) {
    for (const earlier of before[at]) {
      if (root(earlier) !== root(at)) parents.set(root(earlier), root(at));
      liveAfter.add(earlier);
      if (!writes(code[earlier]) || code[earlier].index !== local) liveBefore.add(earlier);
    }
  }
  return { root, liveAfter, entry: liveBefore.has(0) ? root(0) : -1 };
}

function conflict(a, b) {
  if (a === b) return;
  a.conflicts.add(b);
  b.conflicts.add(a);
}

/** @returns {Range[]} */
export function liveRanges({ code, locals }) {
  const before = predecessors(code);
  const usesOf = locals.map(() => []);
  code.forEach((instruction, at) => namesLocal(instruction) && usesOf[instruction.index].push(at));
  const rangeAt = [];
  const liveAtWrites = [];
  const ranges = usesOf.flatMap((uses, local) => {
    const { root, liveAfter, entry } = traceLocal(code, before, local, uses);
    const byRoot = new Map();
    for (const at of uses) {
      rangeAt[at] = byRoot.get(root(at)) ?? { local, uses: [], conflicts: new Set(), fromEntry: root(at) === entry };
      rangeAt[at].uses.push(at);
      byRoot.set(root(at), rangeAt[at]);
    }
    for (const at of liveAfter) if (writes(code[at])) liveAtWrites.push([at, byRoot.get(root(at))]);
    return [...byRoot.values()];
  });
  for (const [at, live] of liveAtWrites) conflict(rangeAt[at], live);
  const atEntry = ranges.filter((range) => range.fromEntry);
  for (const a of atEntry) for (const b of atEntry) conflict(a, b);
  return ranges;
}
