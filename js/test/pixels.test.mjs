import { pixels, pixelsOnDevice } from "./checks/pixels.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: pixels, gpu: { ...pixels, ...pixelsOnDevice } });
