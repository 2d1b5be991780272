// The transcriber, in Chromium and in Node.
import { test } from "node:test";
import * as tw from "../dist/index.js";
import { transcribing, transcribingFiles } from "./checks/transcriber.mjs";
import { runChecks } from "./run_checks.mjs";

await tw.init({ device: "cpu" });
await runChecks({ cpu: { ...transcribing, ...transcribingFiles }, gpu: transcribing });

for (const [name, check] of Object.entries(transcribing)) test(`Node: ${name}`, check);
