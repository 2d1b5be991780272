// The build's last step renumbers functions and locals. Random programs must give what they gave before.
import assert from "node:assert/strict";
import { test } from "node:test";
import { BLOCK, BR, BR_IF, BR_TABLE, CALL, ELSE, END, IF, LOCAL_GET, LOCAL_SET, LOCAL_TEE, LOOP, RETURN } from "../pack/module.mjs";
import { pack } from "../pack/pack.mjs";

const [I32, I64, NO_RESULT, GLOBAL_GET, GLOBAL_SET, CONST] = [0x7f, 0x7e, 0x40, 0x23, 0x24, 0x41];
const [ADD, SUB, MUL, AND, GT, WRAP, EXTEND] = [0x6a, 0x6b, 0x6c, 0x71, 0x4a, 0xa7, 0xac];
const [FUEL, TRACE] = [0, 1]; // globals
const FUNCTIONS = 12;
const LOCALS = [I32, I32, I64, I32, I32, I64, I32]; // The first two are parameters.

const number = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...number(n >> 7)]);
const list = (items) => [...number(items.length), ...items.flat()];

function randomModule(seed) {
  const below = (n) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % n;
  const pick = (...makers) => makers[below(makers.length)]();
  const read = (local) => [LOCAL_GET, local, ...(LOCALS[local] === I64 ? [WRAP] : [])];
  const write = (op, local) => [...(LOCALS[local] === I64 ? [EXTEND] : []), op, local];
  const value = () => pick(
    () => read(below(LOCALS.length)),
    () => [CONST, below(64)],
    () => [...read(below(LOCALS.length)), ...value(), ADD],
    () => [...value(), ...write(LOCAL_TEE, 3 + below(2))],
  );
  const condition = () => [...value(), CONST, 1, AND];
  const hasFuel = [GLOBAL_GET, FUEL, CONST, 1, SUB, GLOBAL_SET, FUEL, GLOBAL_GET, FUEL, CONST, 0, GT];
  // `labels` tells of each open block, innermost first, whether it is a loop. Only fuel goes back to one.
  const statements = (labels, func) => Array.from({ length: 1 + below(5) }, () => {
    const exit = () => pick(...labels.flatMap((isLoop, depth) => (isLoop ? [] : [() => depth])));
    const inner = (isLoop) => (labels.length < 4 ? statements([isLoop, ...labels], func) : []);
    const assign = () => [...value(), ...write(LOCAL_SET, below(LOCALS.length))];
    const trace = () => [GLOBAL_GET, TRACE, CONST, 31, MUL, ...value(), ADD, GLOBAL_SET, TRACE];
    return pick(assign, assign, assign, trace, trace, trace,
      () => [BLOCK, NO_RESULT, ...inner(false), END],
      () => [LOOP, NO_RESULT, ...inner(true), ...hasFuel, BR_IF, 0, END],
      () => [...condition(), IF, NO_RESULT, ...inner(false), END],
      () => [...condition(), IF, NO_RESULT, ...inner(false), ELSE, ...inner(false), END],
      () => [...condition(), BR_IF, exit()],
      () => pick(() => [BR, exit()], () => [...condition(), BR_TABLE, 1, exit(), exit()], () => [...value(), RETURN]),
      () => (func ? [...value(), ...value(), CALL, below(func), LOCAL_SET, 3] : []),
    );
  }).flat();
  const all = Array.from({ length: FUNCTIONS }, (_, i) => i);
  const body = (func) => [...list(LOCALS.slice(2).map((type) => [1, type])),
    ...[0, 1, 2].flatMap(() => [BLOCK, NO_RESULT, ...statements([false], func), END]), GLOBAL_GET, TRACE, ...value(), ADD, END];
  const sections = [
    [1, [[0x60, 2, I32, I32, 1, I32]]],
    [3, all.map(() => 0)],
    [4, [[0x70, 0, FUNCTIONS]]],
    [6, [[I32, 1, CONST, 63, END], [I32, 1, CONST, 0, END]]],
    [7, [[1, 0x74, 1, 0], ...all.map((i) => [1, 0x61 + i, 0, i])]],
    [9, [[0, CONST, 0, END, ...list(all)]]],
    [10, all.map((func) => list(body(func)))],
  ];
  return Buffer.from([0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, ...sections.flatMap(([id, items]) => [id, ...list(list(items))])]);
}

function results(bytes) {
  const { t: table, ...named } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
  return Object.values(named).flatMap((f, i) => [f(i, 7), f(2, i), table.get(i)(5, i + 1)]);
}

test("packed programs give the same results, by name and through the table", () => {
  for (let seed = 1; seed <= 40; seed++) {
    const bytes = randomModule(seed);
    const packed = pack(bytes);
    assert.notDeepEqual(packed, bytes);
    assert.deepEqual(results(packed), results(bytes), `seed ${seed}`);
  }
});

test("an instruction that it does not know stops the build", () => {
  const bytes = randomModule(1);
  bytes[bytes.length - 2] = 0x12; // return_call
  assert.throws(() => pack(bytes), /cannot read a module with the opcode 18/);
});
