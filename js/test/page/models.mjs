// The chat and the search, with tiny models.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { ANSWER, END, folder, gguf, idsOf } from "../checks/llm_files.mjs";
import { embedderFolder } from "../checks/task_files.mjs";
import { assertFitsPhone, choose, drop, errorOf, focused, hub, newPage, open, pageOn, press, repositories } from "./visitor.mjs";

const MARKUP = "<img src=x>";
const SHARD = "model-00002-of-00002.safetensors";
repositories.set("HuggingFaceTB", folder()).set("Xenova", embedderFolder());

const bubbles = (page) => page.locator("#log span").allTextContents();

async function ask(page, question) {
  await page.fill("#message", question);
  await page.keyboard.press("Enter");
  return errorOf(page, "#chat .work");
}

async function search(page, text, query) {
  await page.fill("#text", text);
  await page.fill("#query", query);
  await page.keyboard.press("Enter");
  return await errorOf(page, "#search") || page.locator("#matches li").allTextContents();
}

test("a download shows its size and progress, can be cancelled, and says why it fails", async () => {
  const page = await pageOn("cpu");
  assert.match(await ask(page, "Hello"), /Download the model first/);
  assert.equal(await page.inputValue("#message"), "Hello");
  assert.match(await page.textContent("#chat .loader .primary"), /^Download SmolLM2 \(\d+ MB\)$/);

  const weights = repositories.get("HuggingFaceTB")[SHARD];
  hub.faults.set(SHARD, (_, response) => response.writeHead(200, { "Content-Length": weights.length }).write(weights.subarray(0, -100)));
  await page.click("#chat .loader .primary");
  await page.waitForFunction(() => document.querySelector("#chat progress").value > 0);
  assert.match(await page.textContent("#chat .loader .note"), /[\d.]+ kB of [\d.]+ kB/);
  assert.equal(await press(page, "#chat .loader", ".stop"), "");
  assert.equal(await page.textContent("#chat .loader .note"), "Stopped.");

  hub.faults.set(SHARD, (_, response) => response.writeHead(503).end());
  assert.match(await press(page, "#chat .loader"), /SmolLM2 did not load from 127.0.0.1.*503.*Try again/);
});

test("chats for several turns, until the context is full", async () => {
  const page = await pageOn("cpu");
  assert.equal(await press(page, "#chat .loader"), "");
  const long = "x".repeat(70);
  for (let turn = 0; turn < 2; turn++) assert.equal(await ask(page, long), "");
  assert.match(await page.textContent("#chat .work .note"), /^\d+ tokens at [\d.,–]+ tokens\/s/);
  assert.match(await ask(page, long), /start a new chat/);
  assert.deepEqual(await bubbles(page), [long, ANSWER, long, ANSWER]);
  assert.equal(await page.inputValue("#message"), long);
  await assertFitsPhone(page, "#chat");
  await page.click("#new-chat");
  assert.equal(await ask(page, long), "");
  assert.deepEqual(await bubbles(page), [long, ANSWER]);
});

test("an answer streams, and can be stopped", async () => {
  const page = await pageOn("cpu");
  assert.equal(await drop(page, "#chat", { "endless.gguf": gguf([idsOf("\n0120")]) }), "");
  await page.evaluate(() => new MutationObserver((_, observer) => {
    if (!document.querySelector("#log").textContent.includes("0120")) return;
    observer.disconnect();
    document.querySelector("#chat .work .stop").click();
  }).observe(document.querySelector("#log"), { childList: true, subtree: true }));
  assert.equal(await ask(page, "Count"), "");
  assert.deepEqual(await bubbles(page), ["Count", "0120"]);
  assert.match(await page.textContent("#chat .work .note"), /^Stopped. 4 tokens/);
  assert.equal(await ask(page, "Go on"), "");
  assert.match(await page.textContent("#chat .work .note"), /context is full/);
});

test("a model's output and its file's name stay text, and a bad file leaves it loaded", async () => {
  const page = await pageOn("cpu");
  assert.equal(await choose(page, "#chat", { [`${MARKUP}.gguf`]: gguf([[...idsOf(`\n${MARKUP}`), END]]) }), "");
  assert.match(await page.textContent("#chat .loader .note"), /^<img src=x>.gguf is ready/);
  assert.match(await choose(page, "#chat", { [MARKUP]: idsOf("This is no model, but a note about one.") }), /GGUF/);
  assert.equal(await ask(page, "<b>"), "");
  assert.deepEqual(await bubbles(page), ["<b>", MARKUP]);
  assert.equal(await page.locator("img").count(), 0);
});

test("ranks a text's sentences by their vectors", async () => {
  const page = await pageOn("cpu");
  await page.press("#search .loader .primary", "Enter");
  assert.equal(await errorOf(page, "#search"), "");
  assert.equal(await focused(page), "Search");
  const text = `So b. So a b! So a ${MARKUP}\nSo b.\n\nNone`;
  assert.deepEqual(await search(page, text, "a"), [`So a ${MARKUP}1.00`, "So a b!0.60", "So b.0.00"]);
  assert.deepEqual((await search(page, text, "b")).slice(0, 2), ["So b.1.00", "So a b!0.80"]);
  const wrapped = `${"c ".repeat(30)}a\nb.`;
  assert.deepEqual(await search(page, wrapped, "a"), [`${wrapped.replace("\n", " ")}0.60`]);
  assert.match(await search(page, " ", "a"), /Give both/);
  assert.match(await search(page, Array.from({ length: 2001 }, (_, i) => `No ${i}!`).join(" "), "a"), /2,001 sentences.*2,000/);
});

test("a download is kept until it is deleted, and works without room to keep it", async () => {
  const page = await open(await newPage(), "?cpu");
  const download = () => press(page, "#search .loader");
  const downloads = () => hub.requests.splice(0).filter((request) => /^GET .*model.onnx/.test(request)).length;
  const offer = () => page.textContent("#search .loader .primary");
  assert.equal(await download(), "");
  assert.ok(downloads());
  await open(page, "?cpu");
  assert.equal(await offer(), "Load MiniLM (downloaded)");
  assert.equal(await download(), "");
  assert.equal(downloads(), 0);
  assert.equal(await press(page, "#search", ".delete"), "");

  await open(page, "?cpu");
  assert.match(await offer(), /^Download/);
  await page.evaluate(() => void (Cache.prototype.put = () => Promise.reject(new DOMException("full", "QuotaExceededError"))));
  assert.match(await download(), /no room to keep MiniLM/);
  assert.equal(await download(), "");
  assert.deepEqual(await search(page, "a b", "b"), ["a b0.80"]);
  await page.close();
});

test("takes a folder, and the one variant that it has", async (t) => {
  const page = await pageOn("cpu");
  if (page.context().browser().browserType().name() !== "chromium") return t.skip("only Chromium's protocol can choose a folder");
  const root = mkdtempSync(path.join(tmpdir(), "embedder-"));
  t.after(() => rmSync(root, { recursive: true }));
  mkdirSync(path.join(root, "onnx"));
  for (const [name, bytes] of Object.entries(embedderFolder())) writeFileSync(path.join(root, name.replace("model.", "model_small.")), bytes);
  await page.setInputFiles("#search .choose-folder + input", root);
  await page.waitForSelector("#search .note:has-text('embedder-')");
  assert.equal(await errorOf(page, "#search"), "");
  assert.deepEqual(await search(page, "a b", "b"), ["a b0.80"]);
  await page.setInputFiles("#onnx .choose-folder + input", root);
  await page.waitForSelector("#model-name:has-text('onnx/model_small.onnx')");
  assert.equal(await errorOf(page, "#onnx"), "");
});
