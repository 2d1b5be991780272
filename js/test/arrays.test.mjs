// Indexing, the array functions, results whose size depends on data, and discrete draws.
import { arrays, waiting } from "./checks/arrays.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: { ...arrays, ...waiting }, gpu: waiting });
