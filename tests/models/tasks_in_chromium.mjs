// Embeds and classifies FOLDER/cases.json in Chromium, with FOLDER/minilm and FOLDER/resnet, and prints JSON.
//
//     node tasks_in_chromium.mjs FOLDER cpu|gpu
import { symlinkSync } from "node:fs";
import path from "node:path";
import { openPage, PACKAGE } from "../../js/test/harness.mjs";

async function runInPage(device) {
  const tw = await import("/dist/index.js");
  await tw.init({ device });
  const { texts, pictures } = await (await fetch("/cases.json")).json();
  const { vectors } = await (await tw.tasks.embedder("/minilm")).embed(texts);
  const classifier = await tw.tasks.imageClassifier("/resnet");
  const labels = [];
  for (const name of pictures) labels.push(await classifier.classify(await (await fetch(name)).blob()));
  return JSON.stringify({ vectors: [...await vectors.read()], labels });
}

const [folder, device] = process.argv.slice(2);
symlinkSync(path.join(PACKAGE, "dist"), path.join(folder, "dist"));
const { page, close } = await openPage(folder);
console.log(await page.evaluate(runInPage, device).finally(close));
