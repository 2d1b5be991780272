import "@tensorflow/tfjs-backend-webgpu";
import tf from "@tensorflow/tfjs-core";

const OPS = {
  matmul: (a, b) => tf.matMul(a, b),
  chain: (a, b) => tf.mul(tf.tanh(tf.add(tf.mul(a, b), a)), b),
  sum: (a) => tf.sum(a),
};

export async function prepare({ op, shape }, inputs) {
  if (!(await tf.setBackend("webgpu"))) throw new Error("its WebGPU back end did not start");
  const backend = tf.backend();
  const tensors = inputs.map((values) => tf.tensor(values, shape));
  let result;
  return {
    run() {
      result?.dispose();
      result = tf.tidy(() => OPS[op](...tensors));
      // It holds commands back until a read, and the timing must not include one.
      backend.ensureCommandEncoderReady();
      backend.endComputePassEncoder();
      backend.submitQueue();
    },
    read: () => result.data(),
  };
}
