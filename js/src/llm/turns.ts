// Work on the CPU never waits, so a long loop would freeze its page, and never hear of an abort.
import type { Context } from "../runtime/context.js";

const MILLISECONDS = 30;

/** @internal */
export class Turns {
  #since = performance.now();

  constructor(readonly context: Context) {}

  /** Lets the event loop run, if it is time. A message does that, as timers are slowed in a hidden tab. */
  async giveWay(): Promise<void> {
    if (this.context.backend !== "cpu" || performance.now() - this.#since < MILLISECONDS) return;
    const { port1, port2 } = new MessageChannel();
    await new Promise((resolve) => {
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
    port1.close();
    this.#since = performance.now();
  }
}
