// Takes three more steps from a checkpoint of step 3, and arrives where an unbroken run did.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import * as tw from "tenweft";

await tw.init({ device: "cpu" });
const [weight, generator] = [tw.variable(tw.zeros([4])), new tw.random.Generator()];
const optimizer = new tw.optim.AdamW([weight]);
const file = await readFile(new URL("data/adamw.safetensors", import.meta.url));
await tw.loadCheckpoint(file, { weight, generator: generator.state }, optimizer);
for (let i = 0; i < 3; i++) {
  tw.scope(() => optimizer.step([weight.sub(generator.normal([4]))]));
  optimizer.evaluate();
}
const found = await weight.read();
[0.793047, -1.42398, 2.390124, -3.404373].forEach((value, i) => assert.ok(Math.abs(found[i] - value) < 1e-5, `${found}`));
assert.equal(await optimizer.state().step.item(), 6);
