// Runs FOLDER/model.onnx in Chromium on each case of FOLDER/cases.json, and prints the outputs as JSON.
//
//     node onnx_in_chromium.mjs FOLDER cpu|gpu
import { symlinkSync } from "node:fs";
import path from "node:path";
import { openPage, PACKAGE } from "../../js/test/harness.mjs";

async function runInPage(device) {
  const tw = await import("/dist/index.js");
  await tw.init({ device });
  const model = await tw.onnx.load("/model.onnx");
  const results = [];
  for (const given of await (await fetch("/cases.json")).json()) {
    const outputs = {};
    for (const [name, y] of Object.entries(await model.run(given))) outputs[name] = { shape: y.shape, data: [...await y.read()] };
    results.push(outputs);
  }
  return JSON.stringify(results);
}

const [folder, device] = process.argv.slice(2);
symlinkSync(path.join(PACKAGE, "dist"), path.join(folder, "dist"));
const { page, close } = await openPage(folder);
console.log(await page.evaluate(runInPage, device).finally(close));
