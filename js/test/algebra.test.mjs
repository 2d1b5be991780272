import { algebra, algebraKernels } from "./checks/algebra.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: { ...algebra, ...algebraKernels }, gpu: algebraKernels });
