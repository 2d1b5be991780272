// Has the model in FOLDER/model answer each question in turn, in Chromium, and prints the turns as JSON.
//
//     node chat_in_chromium.mjs FOLDER cpu|gpu MAX_TOKENS QUESTION...
import { symlinkSync } from "node:fs";
import path from "node:path";
import { openPage, PACKAGE } from "../../js/test/harness.mjs";

async function chatInPage([device, maxTokens, questions]) {
  const tw = await import("/dist/index.js");
  await tw.init({ device });
  const model = await tw.llm.load("/model/");
  const [messages, turns] = [[], []];
  for (const content of questions) {
    messages.push({ role: "user", content });
    const answer = model.chat(messages, { maxTokens, temperature: 0 });
    messages.push({ role: "assistant", content: await answer.read() });
    turns.push({ text: answer.text, prompt: answer.prompt.length, reused: answer.reusedTokens });
  }
  return JSON.stringify(turns);
}

const [folder, device, maxTokens, ...questions] = process.argv.slice(2);
symlinkSync(path.join(PACKAGE, "dist"), path.join(folder, "dist"));
const { page, close } = await openPage(folder);
console.log(await page.evaluate(chatInPage, [device, Number(maxTokens), questions]).finally(close));
