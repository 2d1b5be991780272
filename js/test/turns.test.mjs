import { turns } from "./checks/turns.mjs";
import { runChecks } from "./run_checks.mjs";

await runChecks({ cpu: turns, gpu: {} });
