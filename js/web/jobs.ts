// Runs the panels' jobs one at a time, so that none shows up in another's timings or profile.
import { find, messageOf, setText } from "./dom.js";

let last = Promise.resolve();

/** A failure is shown in the panel's own alert. */
export function enqueue(panel: string, job: () => Promise<void>): Promise<void> {
  setText(`${panel} .error`, "");
  last = last.then(job).catch((error) => setText(`${panel} .error`, messageOf(error)));
  return last;
}

/** Enables the panel's main button, which then stays disabled while its job is due. */
export function bindButton(panel: string, job: () => Promise<void>): void {
  const button = find<HTMLButtonElement>(`${panel} .primary`);
  button.disabled = false;
  button.addEventListener("click", async (event) => {
    event.preventDefault();
    button.disabled = true;
    await enqueue(panel, job);
    button.disabled = false;
  });
}

/** Lets the browser paint, which awaiting the CPU back end alone would not. */
export function breathe(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}
