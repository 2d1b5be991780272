// Reads and writes as much of WebAssembly's binary format as it takes to renumber functions and locals.

/**
 * A call or a local's instruction has an `index`. Any other keeps its `bytes`, and a branch also has `depths`.
 * @typedef {{ op: number, index?: number, depths?: number[], bytes?: number[] }} Instruction
 * `locals` has the type of each local, the first `parameters` of which are its parameters.
 * @typedef {{ index: number, type: number, parameters: number, locals: number[], code: Instruction[] }} Func
 * @typedef {{ name: number[], kind: number, index: number }} Export
 * @typedef {{ sections: [number, Uint8Array][], types: number[][], imports: number, functions: Func[],
 *   exports: Export[], tableOffset: number[], table: number[] }} Module
 */

export const [UNREACHABLE, BLOCK, LOOP, IF, ELSE, END] = [0x00, 0x02, 0x03, 0x04, 0x05, 0x0b];
export const [BR, BR_IF, BR_TABLE, RETURN, CALL] = [0x0c, 0x0d, 0x0e, 0x0f, 0x10];
export const [LOCAL_GET, LOCAL_SET, LOCAL_TEE] = [0x20, 0x21, 0x22];
const [TYPES, IMPORTS, FUNCTIONS, EXPORTS, START, ELEMENTS, CODE] = [1, 2, 3, 7, 8, 9, 10];
const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

const within = (value, first, last) => value >= first && value <= last;
export const namesLocal = ({ op }) => within(op, LOCAL_GET, LOCAL_TEE);

function expect(holds, what) {
  if (!holds) throw new Error(`js/pack cannot read a module with ${what}`);
}

class Reader {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  byte() {
    return this.bytes[this.at++];
  }

  take(count) {
    return this.bytes.subarray(this.at, (this.at += count));
  }

  number() {
    const byte = this.byte();
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  sized() {
    return this.take(this.number());
  }

  list(readItem) {
    return Array.from({ length: this.number() }, (_, i) => readItem(i));
  }
}

/** How many numbers, and then how many plain bytes, follow an opcode. */
function immediates(op, reader) {
  if (op === 0xfd) {
    const simd = reader.number();
    if (simd <= 11 || within(simd, 84, 93)) return [2, Number(within(simd, 84, 91))];
    return [0, within(simd, 12, 13) ? 16 : Number(within(simd, 21, 34))];
  }
  if (op === 0xfc) {
    const bulk = reader.number();
    expect(bulk <= 7 || within(bulk, 10, 11), `the instruction 0xfc ${bulk}`);
    return [bulk <= 7 ? 0 : 12 - bulk, 0];
  }
  if (within(op, BLOCK, IF) || within(op, 0x23, 0x24) || within(op, 0x3f, 0x42)) return [1, 0];
  if (op === 0x11 || within(op, 0x28, 0x3e)) return [2, 0];
  if (within(op, 0x43, 0x44)) return [0, op === 0x43 ? 4 : 8];
  expect([UNREACHABLE, 0x01, ELSE, END, RETURN, 0x1a, 0x1b].includes(op) || within(op, 0x45, 0xc4), `the opcode ${op}`);
  return [0, 0];
}

/** @returns {Instruction} */
function readInstruction(reader) {
  const start = reader.at;
  const op = reader.byte();
  if (op === CALL || namesLocal({ op })) return { op, index: reader.number() };
  let depths;
  if (within(op, BR, BR_TABLE)) {
    depths = [...(op === BR_TABLE ? reader.list(() => reader.number()) : []), reader.number()];
  } else {
    const [numbers, bytes] = immediates(op, reader);
    for (let i = 0; i < numbers; i++) reader.number();
    reader.take(bytes);
  }
  return { op, depths, bytes: [...reader.bytes.subarray(start, reader.at)] };
}

function readBody(func, reader) {
  func.locals.push(...reader.list(() => Array(reader.number()).fill(reader.byte())).flat());
  while (reader.at < reader.bytes.length) func.code.push(readInstruction(reader));
}

function readSection(module, id, reader) {
  expect(id !== START, "a start function");
  if (id === TYPES) {
    module.types = reader.list(() => {
      const [, parameters] = [reader.byte(), reader.sized(), reader.sized()];
      return [...parameters];
    });
  } else if (id === IMPORTS) {
    module.imports = reader.list(() => {
      const [, , kind] = [reader.sized(), reader.sized(), reader.byte(), reader.number()];
      expect(kind === 0, "an import that is no function");
    }).length;
  } else if (id === FUNCTIONS) {
    module.functions = reader.list((i) => {
      const type = reader.number();
      const locals = [...module.types[type]];
      return { index: module.imports + i, type, parameters: locals.length, locals, code: [] };
    });
  } else if (id === EXPORTS) {
    module.exports = reader.list(() => ({ name: [...reader.sized()], kind: reader.byte(), index: reader.number() }));
  } else if (id === ELEMENTS) {
    expect(reader.number() === 1 && reader.number() === 0, "other than one active element segment");
    module.tableOffset = readInstruction(reader).bytes.concat(reader.byte());
    module.table = reader.list(() => reader.number());
  } else if (id === CODE) {
    reader.list((i) => readBody(module.functions[i], new Reader(reader.sized())));
  }
}

/** @returns {Module} */
export function readModule(bytes) {
  const module = { sections: [], imports: 0 };
  for (const reader = new Reader(bytes.subarray(HEADER.length)); reader.at < reader.bytes.length; ) {
    const [id, section] = [reader.byte(), reader.sized()];
    module.sections.push([id, section]);
    readSection(module, id, new Reader(section));
  }
  return module;
}

const number = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...number(value >> 7)]);
const list = (items) => number(items.length).concat(items.flat());

/** @param {Instruction} instruction */
export const encode = ({ op, index, bytes }) => bytes ?? [op, ...number(index)];

/** The declarations of a function's locals. */
export function declarations({ locals, parameters }) {
  const runs = [];
  for (const type of locals.slice(parameters)) {
    if (runs.at(-1)?.type === type) runs.at(-1).count++;
    else runs.push({ type, count: 1 });
  }
  return list(runs.map(({ type, count }) => [...number(count), type]));
}

/** Puts the functions in the given order, and mends every reference to them. */
export function renumberFunctions(module, order) {
  const indices = new Map(order.map((func, i) => [func.index, module.imports + i]));
  const moved = (index) => indices.get(index) ?? index;
  const calls = order.flatMap((func) => func.code.filter(({ op }) => op === CALL));
  for (const item of [...order, ...calls, ...module.exports.filter(({ kind }) => kind === 0)]) item.index = moved(item.index);
  module.table = module.table?.map(moved);
  module.functions = order;
}

/** @param {Module} module */
export function writeModule({ sections, functions, exports, tableOffset, table }) {
  const writers = {
    [FUNCTIONS]: () => list(functions.map(({ type }) => number(type))),
    [EXPORTS]: () => list(exports.map(({ name, kind, index }) => [...list(name), kind, ...number(index)])),
    [ELEMENTS]: () => [1, 0, ...tableOffset, ...list(table.map(number))],
    [CODE]: () => list(functions.map((func) => list(declarations(func).concat(func.code.flatMap(encode))))),
  };
  const parts = sections.flatMap(([id, old]) => {
    const section = writers[id]?.() ?? old;
    return [[id, ...number(section.length)], section];
  });
  return Buffer.concat([HEADER, ...parts].map((part) => Uint8Array.from(part)));
}
