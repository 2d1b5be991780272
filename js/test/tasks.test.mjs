// The embedder and the image classifier, in Chromium and in Node.
import { test } from "node:test";
import * as tw from "../dist/index.js";
import { pictures, tasks } from "./checks/tasks.mjs";
import { runChecks } from "./run_checks.mjs";

await tw.init({ device: "cpu" });
await runChecks({ cpu: { ...tasks, ...pictures }, gpu: { ...tasks, ...pictures } });

for (const [name, check] of Object.entries(tasks)) test(`Node: ${name}`, check);
