import { training } from "./checks/training.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: training, gpu: training });
