// ONNX models: what the JavaScript layer adds. The Python tests check the ops.
import * as tw from "../../dist/index.js";
import { fails, holds, same, series } from "./expect.mjs";
import { BOOL, bytesOf, file, FLOAT, input, INT64, layer, LAYER_OF_ROWS, node, output, ROWS, weight, WEIGHT } from "./onnx_files.mjs";

const { load } = tw.onnx;
const runsAsLayer = async (model) => holds((await model.run(ROWS)).y, LAYER_OF_ROWS);

/** Its output's size depends on its input's values. */
const finder = () => file(node("NonZero", ["x"], "y"), input("x", FLOAT, ["n"]), output("y", INT64, [1, "found"]));
const wide = () => file(
  node("MatMul", ["x", "w"], "y"), weight("w", [64, 64], series(4096, (i) => i % 64)), input("x", FLOAT, [1, 64]), output("y", FLOAT, [1, 64]));

function streamOf(bytes, { ends = true } = {}) {
  return new ReadableStream({
    start(stream) {
      for (let at = 0; at < bytes.length; at += 7) stream.enqueue(bytes.slice(at, at + 7));
      if (ends) stream.close();
    },
  });
}

export const onnx = {
  async "a model tells what it holds"() {
    const { inputs, outputs, metadata, weights } = await load(layer());
    same(JSON.stringify(inputs), '[{"name":"x","dtype":"float32","shape":["rows",2]}]');
    same(JSON.stringify(outputs), '[{"name":"y","dtype":"float32","shape":[null,3]}]');
    same(JSON.stringify(metadata), '{"author":"test"}');
    same(Object.keys(weights), ["w", "b"]);
    await holds(weights.w, WEIGHT);
  },
  async "a model loads from bytes, a File, a Response, a stream and a URL"() {
    const bytes = layer();
    const url = URL.createObjectURL(new Blob([bytes]));
    for (const from of [bytes, bytes.buffer, new File([bytes], "m.onnx"), new Response(bytes), streamOf(bytes), url])
      await runsAsLayer(await load(from));
  },
  async "progress counts external data, which can be given by name"() {
    const [bytes, heard] = [layer("w.bin"), []];
    const onProgress = (done, total) => heard.push(`${done}/${total}`);
    await runsAsLayer(await load(bytes, { externalData: { "w.bin": new Blob([bytesOf(WEIGHT)]) }, onProgress }));
    same(heard, [`${bytes.length}/${bytes.length}`, `${bytes.length + 24}/${bytes.length + 24}`]);
    await load(streamOf(layer()), { onProgress });
    same(heard.at(-1), `${layer().length}/undefined`);
    await fails(() => load(bytes), /"w.bin".*externalData/);
  },
  async "a signal stops a load that has stalled, and that leaves nothing"() {
    const [controller, live] = [new AbortController(), tw.stats().bytesLive];
    const bytes = wide().slice(0, -1);
    const onProgress = (done) => done === bytes.length && setTimeout(() => controller.abort(new Error("enough")));
    await fails(() => load(streamOf(bytes, { ends: false }), { signal: controller.signal, onProgress }), /^enough$/);
    await fails(() => load(layer(), { signal: controller.signal }), /^enough$/);
    same(tw.stats().bytesLive, live);
  },
  async "a bad file is refused by its cause"() {
    await fails(() => load(layer().slice(0, 60)), /cut short/);
    await fails(() => load(new TextEncoder().encode("<!doctype html><title>Not found</title>")), /HTML/);
    await fails(() => load(new Response("", { status: 404 })), /404/);
    await fails(() => load(layer("../w.bin"), { externalData: { "../w.bin": bytesOf(WEIGHT) } }), /\.\./);
    const error = await load(file(node("Weave", ["x"], "y"), input("x", FLOAT, []), output("y", FLOAT, []))).catch((thrown) => thrown);
    same([error.kind, error.message.includes("Weave")], ["unsupported", true]);
  },
  async "inputs are tensors, variables, typed arrays or numbers"() {
    const model = await load(layer());
    const data = Float32Array.from(ROWS.x.flat());
    for (const x of [tw.tensor(ROWS.x), tw.variable(tw.tensor(ROWS.x)), { data, shape: [2, 2] }, ROWS.x])
      await holds((await model.run({ x })).y, LAYER_OF_ROWS);
    await fails(() => model.run({}), /'x'/);
    await fails(() => model.run({ x: data }), /'x'.*rows, ?2/);
    await fails(() => model.run({ x: { data, shape: [3, 2] } }), /"x" has 4 elements/);
    await fails(() => model.run({ x: "1" }), /"x" must be/);
    await fails(() => model.run(tw.tensor(ROWS.x)), /by name/);
  },
  async "int64 keeps its bits, and bool is bytes"() {
    const model = await load(file(
      node("Slice", ["x", "start", "end"], "tail"), node("Where", ["keep", "tail", "zero"], "y"), weight("zero", [], [0]),
      input("x", FLOAT, [4]), input("start", INT64, [1]), input("end", INT64, [1]), input("keep", BOOL, [3]), output("y", FLOAT, [3])));
    const given = { x: tw.tensor([1, 2, 3, 4]), start: [1], end: BigInt64Array.of(2n ** 63n - 1n) };
    for (const keep of [Uint8Array.of(1, 0, 1), [true, false, true]]) await holds(model.runSync({ ...given, keep }).y, [2, 0, 4]);
    await fails(() => model.run({ ...given, start: [0.5], keep: [1, 1, 1] }), /"start" is int64/);
  },
  async "weights can be stored as f16"() {
    const model = await load(wide(), { dtype: "f16" });
    same(model.weights.w.dtype, "f16");
    await holds((await model.run({ x: tw.ones([1, 64]) })).y, (i) => 64 * i);
  },
  async "runs pause side by side, and outlast their inputs and their model"() {
    const model = await load(finder());
    const inputs = [tw.tensor([0, 3, 0, 4]), tw.tensor([5, 0])];
    const runs = inputs.map((x) => model.run({ x }));
    for (const resource of [...inputs, model]) resource.dispose();
    const [first, second] = await Promise.all(runs);
    await holds(first.y, [1, 3]);
    await holds(second.y, [0]);
    await fails(() => model.run({ x: [1] }), /disposed/);
    await fails(() => model.weights, /disposed/);
  },
  async "runSync cannot wait for a GPU, nor for a recording's input"() {
    const model = await load(finder());
    const find = (x) => model.runSync({ x }).y;
    if (model.context.backend === "gpu") await fails(() => find(tw.tensor([0, 3])), /await run instead/);
    else await holds(find(tw.tensor([0, 3])), [1]);
    await fails(() => tw.compile(find)(tw.tensor([0, 3])), /NonZero/);
    await holds((await model.run({ x: tw.tensor([0, 3]) })).y, [1]);
  },
  async "a model runs inside compile and grad"() {
    const model = await load(layer());
    const total = (x, weights) => model.runSync({ x }, { weights }).y.sum();
    const compiled = tw.compile((x) => total(x));
    for (const scale of [1, 2, 3]) await holds(compiled(tw.tensor([[scale, 0]])), [6 * scale + 3]);
    const x = tw.tensor(ROWS.x);
    await holds(tw.grad((rows) => total(rows))(x), [6, -5, 2, 5]);
    const { w, b } = tw.compile(tw.grad((weights) => total(x, weights)))(model.weights);
    await holds(w, [1, 2, 1, 0, 1, 0]);
    await holds(b, [1, 2, 1]);
  },
  async "a scope frees what runSync gives, and dispose frees the rest"() {
    const live = tw.stats().bytesLive;
    const model = await load(wide());
    let y, pending;
    for (let i = 0; i < 4; i++) tw.scope(() => void ({ y } = model.runSync({ x: tw.ones([1, 64]) })));
    await fails(() => y.read(), /disposed/);
    tw.scope(() => void (pending = model.run({ x: tw.ones([1, 64]) })));
    ({ y } = await pending);
    model.dispose();
    await holds(y, (i) => 64 * i);
    y.dispose();
    same(tw.stats().bytesLive, live);
  },
};
