import { anywhere, gpuOnly } from "./checks/api.mjs";
import { attention, attentionGradient } from "./checks/attention.mjs";
import { failures } from "./checks/failures.mjs";
import { layers } from "./checks/layers.mjs";
import { large, small } from "./checks/pitfalls.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({
  cpu: { ...anywhere, ...attention, ...attentionGradient, ...layers, ...small, ...large },
  gpu: { ...anywhere, ...gpuOnly, ...attention, ...failures, ...layers, ...small, ...large },
  presets: { ...attention, ...small },
  compatibility: anywhere,
});
