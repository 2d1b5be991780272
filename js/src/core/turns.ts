// Work on the CPU shares its thread with the page, so it is done in slices.

const SLICE_MILLISECONDS = 8;

/** Does queued work for about so long, and gives whether any is left. */
type Work = (seconds: number) => number;

export class Turns {
  readonly #work: Work;
  #since = 0;
  #isWorking = false;
  #isStopped = false;

  constructor(work: Work) {
    this.#work = work;
  }

  /** Lets the event loop run, if it is time. A message does that, as timers are slowed in a hidden tab. */
  async giveWay(): Promise<void> {
    if (performance.now() - this.#since < SLICE_MILLISECONDS) return;
    const { port1, port2 } = new MessageChannel();
    await new Promise((resolve) => {
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
    port1.close();
    this.#since = performance.now();
  }

  /** Works off the backlog of src/cpu/backlog.h, from after the current call into the core. */
  async wake(): Promise<void> {
    if (this.#isWorking) return;
    this.#isWorking = true;
    do await this.giveWay();
    while (!this.#isStopped && this.#work(SLICE_MILLISECONDS / 1000));
    this.#isWorking = false;
  }

  /** Blocks until the backlog is done. */
  finish(): void {
    this.#work(Infinity);
  }

  /** Leaves the rest undone. */
  stop(): void {
    this.#isStopped = true;
  }
}
