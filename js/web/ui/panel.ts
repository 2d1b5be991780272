// A part of the page that runs one job at a time, and shows its progress and its failure.
import { announce, find, hide } from "./dom.js";
import { messageOf } from "./format.js";

export type Job = (signal: AbortSignal) => Promise<void>;

let last: Promise<unknown> = Promise.resolve();

/** Work on the device takes turns, so that none shows up in another's timings or profile. */
export function inTurn<T>(work: () => T | Promise<T>): Promise<T> {
  const result = last.then(work);
  last = result.catch(() => undefined); // Its caller hears of it.
  return result;
}

/** Lets the browser paint, which awaiting the CPU back end alone would not. Timers would crawl in a hidden tab. */
export function breathe(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Its root holds a `.primary` button, a `.stop` button, a `.note` and an `.error`. */
export class Panel {
  #running: AbortController | undefined;

  constructor(readonly root: HTMLElement) {
    this.find(".stop").addEventListener("click", () => this.stop());
    root.addEventListener("keydown", ({ key }) => key === "Escape" && this.stop());
  }

  find<T extends Element = HTMLElement>(selector: string): T {
    return find<T>(selector, this.root);
  }

  say(text: string): void {
    this.find(".note").textContent = text;
  }

  stop(): void {
    this.#running?.abort();
  }

  /** Does nothing while another of its jobs runs. */
  async run(job: Job): Promise<void> {
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    this.find(".error").textContent = "";
    this.#showBusy(true);
    try {
      await job(signal);
    } catch (error) {
      this.say(signal.aborted ? "Stopped." : "");
      if (!signal.aborted) this.find(".error").textContent = messageOf(error);
    }
    this.#running = undefined;
    this.#showBusy(false);
    announce(this.find(".note").textContent);
  }

  /** The same for a job that needs the device to itself. */
  runInTurn(job: Job): Promise<void> {
    return this.run((signal) => {
      this.say("Waiting for another panel to finish…");
      return inTurn(() => {
        signal.throwIfAborted();
        this.say("");
        return job(signal);
      });
    });
  }

  onSubmit(job: Job): void {
    this.find("form").addEventListener("submit", (event) => {
      event.preventDefault();
      void this.runInTurn(job);
    });
  }

  /** A button that was really disabled would lose the focus. */
  #showBusy(isBusy: boolean): void {
    const [start, stop] = [this.find(".primary"), this.find(".stop")];
    this.root.classList.toggle("busy", isBusy);
    for (const button of this.root.querySelectorAll("button:not(.stop)")) button.setAttribute("aria-disabled", String(isBusy));
    if (isBusy) stop.hidden = false;
    else hide(stop, start);
  }
}
