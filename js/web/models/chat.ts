// A chat with a language model.
import * as tw from "tenweft";

import { element, find } from "../ui/dom.js";
import { count, duration, figure, messageOf } from "../ui/format.js";
import { Panel } from "../ui/panel.js";
import { Loader, type Hooks } from "./loader.js";
import { SMOLLM2 } from "./offers.js";

const FULL = "The model's context is full: start a new chat.";
const ENDINGS: Partial<Record<tw.llm.FinishReason, string>> = { cancelled: "Stopped. ", context: `${FULL} ` };

/** At 8 bits SmolLM2 takes half the memory, and writes faster. The visitor's own model stays as it is. */
const openModel = (from: URL | File[], hooks: Hooks) => tw.llm.load(from, { ...hooks, quantize: from instanceof URL ? "q8_0" : undefined });

/** The wait for the first token is the prompt's, so the rate leaves it out. */
class Speed {
  readonly #start = performance.now();
  #first = 0;
  #latest = 0;
  #tokens = 0;

  addToken(): void {
    this.#latest = performance.now();
    if (!this.#tokens++) this.#first = this.#latest;
  }

  toString(): string {
    if (!this.#tokens) return "";
    const rate = (1000 * (this.#tokens - 1)) / (this.#latest - this.#first);
    return `${count(this.#tokens, "token")} at ${figure(rate)} tokens/s; the first after ${duration(this.#first - this.#start)}.`;
  }
}

class Chat {
  readonly #log = find("#log");
  #messages: tw.llm.Message[] = [];

  constructor(readonly panel: Panel) {}

  clear(): void {
    this.#messages = [];
    this.#log.replaceChildren();
    this.panel.say("");
  }

  /** Gives whether the model answered at all. If not, the question is no part of the chat. */
  async ask(model: tw.llm.Model, content: string, signal: AbortSignal): Promise<boolean> {
    const question = { role: "user", content } as const;
    const generation = model.chat([...this.#messages, question], { signal });
    const bubbles = [this.#addBubble("user", "You", content), this.#addBubble("assistant", "The model", "")];
    try {
      await this.#stream(generation, bubbles[1], signal);
    } finally {
      if (generation.tokens.length) this.#messages.push(question, { role: "assistant", content: generation.text });
      else for (const bubble of bubbles) bubble.remove();
    }
    return generation.tokens.length > 0;
  }

  #addBubble(className: string, speaker: string, text: string): HTMLElement {
    const parts = [element("b", [`${speaker}: `], { className: "unseen" }), element("i"), element("span", [text])];
    const bubble = element("p", parts, { className, dir: "auto" });
    this.#log.append(bubble);
    this.#log.scrollTop = this.#log.scrollHeight;
    return bubble;
  }

  async #stream(generation: tw.llm.Generation, bubble: HTMLElement, signal: AbortSignal): Promise<void> {
    const speed = new Speed();
    this.panel.say(`Reading ${count(generation.prompt.length, "token")}…`);
    try {
      for await (const piece of generation.pieces()) {
        speed.addToken();
        this.#write(bubble, piece);
        this.panel.say(String(speed));
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    this.panel.say(`${ENDINGS[generation.finishReason!] ?? ""}${speed}`);
    find("#answer").textContent = generation.text;
  }

  /** It follows the text, unless the visitor has scrolled back. */
  #write(bubble: HTMLElement, { reasoning, text }: tw.llm.Piece): void {
    const log = this.#log;
    const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (reasoning) find("i", bubble).append(reasoning);
    if (text) find("span", bubble).append(text);
    if (follows) log.scrollTop = log.scrollHeight;
  }
}

export function startChat(): void {
  const panel = new Panel(find("#chat .work"));
  const chat = new Chat(panel);
  const message = find<HTMLTextAreaElement>("#message");
  const loader = new Loader(panel, SMOLLM2, openModel, () => chat.clear());

  panel.onSubmit(async (signal) => {
    const { model } = loader;
    const question = message.value.trim();
    let isAnswered = false;
    if (!question) return;
    message.value = "";
    try {
      isAnswered = await chat.ask(model, question, signal);
    } catch (cause) {
      throw messageOf(cause).includes("the context holds") ? new Error(`${FULL} Or send a shorter message.`, { cause }) : cause;
    } finally {
      if (!isAnswered) message.value = `${question}\n${message.value}`.trim();
    }
  });
  message.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    message.form!.requestSubmit();
  });
  find("#new-chat").addEventListener("click", () => panel.run(async () => chat.clear()));
}
