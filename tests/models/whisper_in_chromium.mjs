// Transcribes FOLDER/speech.wav with FOLDER/whisper in Chromium, and prints the text as JSON.
//
//     node whisper_in_chromium.mjs FOLDER
import { symlinkSync } from "node:fs";
import path from "node:path";
import { openPage, PACKAGE } from "../../js/test/harness.mjs";

async function runInPage() {
  const tw = await import("/dist/index.js");
  await tw.init({ device: "cpu" });
  const transcriber = await tw.tasks.transcriber("/whisper/");
  return JSON.stringify((await transcriber.transcribe("/speech.wav")).text);
}

const [folder] = process.argv.slice(2);
symlinkSync(path.join(PACKAGE, "dist"), path.join(folder, "dist"));
const { page, close } = await openPage(folder);
console.log(await page.evaluate(runInPage).finally(close));
