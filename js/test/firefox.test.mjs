// The checks again, in one Firefox.
import { algebra, algebraKernels } from "./checks/algebra.mjs";
import { anywhere, gpuOnly } from "./checks/api.mjs";
import { argumentChecks } from "./checks/arguments.mjs";
import { arrays, waiting } from "./checks/arrays.mjs";
import { attention, attentionGradient } from "./checks/attention.mjs";
import { blocks } from "./checks/blocks.mjs";
import { buffers } from "./checks/buffers.mjs";
import { failures } from "./checks/failures.mjs";
import { layers } from "./checks/layers.mjs";
import { llm, llmOnDevice } from "./checks/llm.mjs";
import { onnx } from "./checks/onnx.mjs";
import { large, small } from "./checks/pitfalls.mjs";
import { pixels, pixelsOnDevice } from "./checks/pixels.mjs";
import { pictures, tasks } from "./checks/tasks.mjs";
import { training } from "./checks/training.mjs";
import { transcribing, transcribingFiles } from "./checks/transcriber.mjs";
import { compiled, gradients } from "./checks/transforms.mjs";
import { turns } from "./checks/turns.mjs";
import { runChecks } from "./run_checks.mjs";

// Firefox rounds faint pixels on their way to a GPU, and without a display it lacks the WebGL that the CPU needs for them.
const opaque = { ...pixels };
delete opaque["colours are not multiplied by their alpha"];

const both = { ...algebraKernels, ...anywhere, ...argumentChecks, ...attention, ...blocks, ...compiled, ...gradients, ...large, ...layers, ...onnx, ...opaque, ...small, ...tasks, ...training, ...transcribing, ...waiting };

await runChecks({
  browser: "firefox",
  cpu: { ...both, ...algebra, ...arrays, ...attentionGradient, ...llm, ...pictures, ...transcribingFiles, ...turns },
  gpu: { ...both, ...buffers, ...failures, ...gpuOnly, ...llmOnDevice, ...pixelsOnDevice },
});
