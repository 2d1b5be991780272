// The right value or an error, where JavaScript's habits or two features meet.
import { argumentChecks } from "./checks/arguments.mjs";
import { buffers } from "./checks/buffers.mjs";
import { compiled, gradients } from "./checks/transforms.mjs";
import { runChecks } from "./run_checks.mjs";

const anywhere = { ...argumentChecks, ...compiled, ...gradients };
await runChecks({ cpu: anywhere, gpu: { ...anywhere, ...buffers } });
