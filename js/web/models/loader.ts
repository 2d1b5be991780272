// Gets a panel its model, when the visitor asks: from the hub, or from their own files.
import * as tw from "tenweft";

import { find, hide } from "../ui/dom.js";
import { onFiles, pathOf } from "../ui/files.js";
import { duration, fileSize, messageOf } from "../ui/format.js";
import { inTurn, Panel } from "../ui/panel.js";
import { folderOf, isKept, type Offer } from "./offers.js";

export interface Hooks {
  cache: boolean;
  signal: AbortSignal;
  onProgress(done: number, total: number | undefined): void;
}

export type Open<Model> = (from: URL | File[], hooks: Hooks) => Promise<Model>;

function nameOf(files: File[]): string {
  const named = files.find(({ name, webkitRelativePath }) => webkitRelativePath || /\.(gguf|onnx|safetensors)$/.test(name));
  return pathOf(named ?? files[0]).split("/")[0];
}

export class Loader<Model extends { dispose(): void }> {
  readonly #panel: Panel;
  #model: Model | undefined;
  #hasRoom = true;

  /** `user` is the panel that runs the model. `onChange` hears of each new one. */
  constructor(readonly user: Panel, readonly offer: Offer, readonly open: Open<Model>, readonly onChange: () => void) {
    const root = find(".loader", user.root.parentElement!);
    root.append(find<HTMLTemplateElement>("#loader").content.cloneNode(true));
    const panel = (this.#panel = new Panel(root));
    const download = panel.find(".primary");
    download.addEventListener("click", () => panel.run(async (signal) => {
      await this.#download(signal).finally(() => this.#showOffer());
      hide(download, user.find(".primary"));
    }));
    panel.find(".delete").addEventListener("click", () => panel.run(async () => {
      await tw.cache.clear(folderOf(offer));
      await this.#showOffer();
      panel.say(`This browser no longer keeps ${offer.name}.`);
    }));
    onFiles(panel, async (files, signal) => {
      const name = nameOf(files);
      await this.#load(files, name, signal).catch((cause) => {
        throw new Error(`${name} did not load: ${messageOf(cause)}`, { cause });
      });
      download.hidden = false;
    });
    void panel.run(() => this.#showOffer());
  }

  get model(): Model {
    if (this.#model) return this.#model;
    throw new Error(this.#panel.root.matches(".busy") ? "The model is still loading." : "Download the model first, or choose one of your own.");
  }

  async #showOffer(): Promise<void> {
    const { name, bytes } = this.offer;
    const [download, remove] = [this.#panel.find(".primary"), this.#panel.find(".delete")];
    download.textContent = `Download ${name} (${fileSize(bytes)})`;
    remove.textContent = `Delete ${name}`;
    if (!await isKept(this.offer)) return hide(remove, this.#panel.find(".choose-files"));
    download.textContent = `Load ${name} (downloaded)`;
    remove.hidden = false;
  }

  async #download(signal: AbortSignal): Promise<void> {
    const { name } = this.offer;
    const folder = folderOf(this.offer);
    await this.#load(folder, name, signal).catch((cause) => {
      if (cause.name !== "QuotaExceededError")
        throw new Error(`${name} did not load from ${folder.host}: ${messageOf(cause)}. Try again, or choose a copy on this device.`, { cause });
      this.#hasRoom = false;
      throw new Error(`This browser has no room to keep ${name}. Download it again to use it without keeping it.`, { cause });
    });
  }

  async #load(from: URL | File[], name: string, signal: AbortSignal): Promise<void> {
    const panel = this.#panel;
    const progress = panel.find<HTMLProgressElement>("progress");
    const start = performance.now();
    progress.removeAttribute("value");
    panel.say(`Loading ${name}…`);
    const model = await this.open(from, {
      cache: this.#hasRoom,
      signal,
      onProgress(done, total) {
        if (total) progress.value = done / total;
        panel.say(`Loading ${name}: ${fileSize(done)}${total ? ` of ${fileSize(total)}` : ""}`);
      },
    });
    const ms = performance.now() - start;
    await this.#replace(model);
    panel.say(`${name} is ready. It loaded in ${duration(ms)}.`);
  }

  /** The old model may be at work. */
  async #replace(model: Model): Promise<void> {
    this.user.stop();
    await inTurn(() => {
      this.#model?.dispose();
      this.#model = model;
      this.user.find(".error").textContent = "";
      this.onChange();
    });
  }
}
