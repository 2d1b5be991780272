import * as tw from "../../../js/dist/index.js";

const OPS = {
  matmul: (a, b) => a.matmul(b),
  chain: (a, b) => a.mul(b).add(a).tanh().mul(b),
  sum: (a) => a.sum(),
};

export async function prepare({ op, shape }, inputs) {
  const context = await tw.init({ device: "gpu" });
  const tensors = inputs.map((values) => tw.tensor(values, { shape }));
  let result;
  return {
    run() {
      result?.dispose();
      result = tw.scope(() => OPS[op](...tensors));
      tw.evaluate(result);
    },
    finish: () => context.synchronize(),
    read: () => result.read(),
  };
}
