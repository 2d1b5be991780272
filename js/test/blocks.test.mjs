// These shaders are slow to compile, so they have a file that runs beside the others.
import { blocks } from "./checks/blocks.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: blocks, gpu: blocks });
