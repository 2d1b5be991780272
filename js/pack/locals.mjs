// Gives each value the local that makes its instructions repeat the bytes before them.
import { declarations, encode, namesLocal } from "./module.mjs";
import { liveRanges } from "./ranges.mjs";

/** A run of `length` bytes costs `bits`, unless it also occurs in the `window` of bytes before the function. */
const RUNS = [
  { length: 4, window: 16_000, bits: 3.3 },
  { length: 6, window: 32_000, bits: 5 },
];
const HASH_BITS = 18;
const GROUP = 12;
/** For each round, the most bits that a change may add. Early rounds go uphill a little, to get out of dips. */
const TOLERANCES = [3.3, 2.2, 1.1, -0.001];

/** Counts the runs of one length, 4 to 8 bytes, that start in a window of the code. */
class Runs {
  counts = new Uint16Array(1 << HASH_BITS);
  start = 0;
  end = 0;

  constructor(view, { length, window, bits }) {
    Object.assign(this, { view, length, window, bits });
  }

  hash(at) {
    const head = Math.imul(this.view.getInt32(at, true), 0x9e3779b1);
    const tail = this.view.getInt32(at + this.length - 4, true);
    return Math.imul((head ^ (head >>> 15)) + tail, 0x85ebca6b) >>> (32 - HASH_BITS);
  }

  cover(start, end) {
    while (this.end < end) this.counts[this.hash(this.end++)]++;
    while (this.start < start - this.window) this.counts[this.hash(this.start++)]--;
  }

  /** Adds (1) or removes (-1) the runs that hold the byte at `at`, and gives the change in cost. */
  count(at, step) {
    let distinct = 0;
    for (let from = at - this.length + 1; from <= at; from++) {
      const hash = this.hash(from);
      const old = this.counts[hash];
      this.counts[hash] = old + step;
      if (old === 0 || old + step === 0) distinct += step;
    }
    return distinct * this.bits;
  }
}

/** The code section's bytes, with an estimate of what a change to one does to their compressed size. */
class Code {
  constructor(functions) {
    const bytes = Array(8).fill(0);
    /** For each function, where each instruction starts, and then its end. */
    this.places = functions.map((func) => {
      bytes.push(func.index & 255, ...declarations(func)); // The first stands for the size, which seldom repeats.
      const places = func.code.map((instruction) => encode(instruction)).map((part) => bytes.push(...part) - part.length);
      return [...places, bytes.length];
    });
    this.bytes = Uint8Array.from(bytes.concat(Array(8).fill(0)));
    this.runs = RUNS.map((kind) => new Runs(new DataView(this.bytes.buffer), kind));
    const counts = new Float64Array(256).fill(1);
    for (const byte of bytes) counts[byte]++;
    this.literalBits = counts.map((count) => -Math.log2(count / bytes.length));
  }

  set(at, byte) {
    let change = this.literalBits[byte] - this.literalBits[this.bytes[at]];
    for (const runs of this.runs) change += runs.count(at, -1);
    this.bytes[at] = byte;
    for (const runs of this.runs) change += runs.count(at, 1);
    return change;
  }
}

/**
 * The ranges that must trade the locals `a` and `b` for `range` to do so (its Kempe chain). There are
 * none if that would part a value from its argument, or from its first zero.
 */
function chainOf(range, a, b, parameters) {
  const chain = new Set([range]);
  for (const link of chain) {
    if (link.fromEntry && Math.min(a, b) < parameters) return [];
    for (const other of link.conflicts) if (other.local === a || other.local === b) chain.add(other);
  }
  return [...chain];
}

function improve(func, places, code) {
  const trade = (chain, a, b) => {
    let change = 0;
    for (const range of chain) {
      range.local = a + b - range.local;
      for (const at of range.uses) change += code.set(places[at] + 1, range.local);
    }
    return change;
  };
  const ranges = liveRanges(func);
  for (const tolerance of TOLERANCES) {
    for (const range of ranges) {
      func.locals.forEach((type, b) => {
        const a = range.local;
        if (a === b || type !== func.locals[a]) return;
        const chain = chainOf(range, a, b, func.parameters);
        // Each chain is tried once, from its longest range.
        if (chain.some((link) => link.uses.length > range.uses.length)) return;
        if (trade(chain, a, b) > tolerance) trade(chain, a, b);
      });
    }
  }
  for (const { local, uses } of ranges) for (const at of uses) func.code[at].index = local;
}

/**
 * Starts each type's locals at a multiple of GROUP, so that functions agree on them. The spare ones
 * leave a choice, and an engine's optimiser drops those that stay unused.
 */
export function groupByType(func) {
  const old = func.locals;
  const indices = old.map((_, index) => index);
  func.locals = old.slice(0, func.parameters);
  for (const type of [...new Set(old.slice(func.parameters))].sort((a, b) => b - a)) {
    for (let i = func.parameters; i < old.length; i++) if (old[i] === type) indices[i] = func.locals.push(type) - 1;
    while (func.locals.length % GROUP) func.locals.push(type);
  }
  for (const instruction of func.code.filter(namesLocal)) instruction.index = indices[instruction.index];
}

/** @param {import("./module.mjs").Module} module */
export function renumberLocals({ functions }) {
  const code = new Code(functions);
  functions.forEach((func, i) => {
    const places = code.places[i];
    for (const runs of code.runs) runs.cover(places[0], places.at(-1));
    if (func.locals.length <= 128) improve(func, places, code); // Then an index takes one byte.
  });
}
