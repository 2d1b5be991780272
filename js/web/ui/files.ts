// Files and folders that the visitor chooses or drops.
import { element, find } from "./dom.js";
import type { Panel } from "./panel.js";

/** In a chosen folder, it starts with that folder's name. */
export const pathOf = (file: File) => file.webkitRelativePath || file.name;

async function entriesOf(folder: FileSystemDirectoryEntry): Promise<FileSystemEntry[]> {
  const reader = folder.createReader();
  const entries: FileSystemEntry[] = [];
  for (;;) {
    const more = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (!more.length) return entries;
    entries.push(...more);
  }
}

/** They get the paths that they would have had if the folder had been chosen. */
async function filesIn(entry: FileSystemEntry): Promise<File[]> {
  if (entry.isDirectory) return (await Promise.all((await entriesOf(entry as FileSystemDirectoryEntry)).map(filesIn))).flat();
  const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
  return [Object.defineProperty(file, "webkitRelativePath", { value: entry.fullPath.slice(1) })];
}

async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  const found = Array.from(items, (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : item.getAsFile() ?? [];
  });
  return (await Promise.all(found)).flat();
}

const holdsFiles = ({ dataTransfer }: DragEvent) => Boolean(dataTransfer?.types.includes("Files"));

function onDrop(zone: HTMLElement, take: (files: Promise<File[]>) => void): void {
  zone.addEventListener("dragover", (event) => zone.classList.toggle("dropping", holdsFiles(event)));
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", (event) => {
    zone.classList.remove("dropping");
    if (holdsFiles(event)) take(droppedFiles(event.dataTransfer!));
  });
}

function onChoice(button: HTMLElement, webkitdirectory: boolean, take: (files: File[]) => void): void {
  const input = element("input", [], { type: "file", multiple: true, webkitdirectory, hidden: true });
  button.after(input);
  button.addEventListener("click", () => button.getAttribute("aria-disabled") !== "true" && input.click());
  input.addEventListener("change", () => {
    take([...input.files!]);
    input.value = ""; // or choosing the same file again would be no change
  });
}

/** Runs `open` as the panel's job, for files from its buttons or dropped on its section. */
export function onFiles(panel: Panel, open: (files: File[], signal: AbortSignal) => Promise<void>): void {
  const take = (given: File[] | Promise<File[]>) => panel.run(async (signal) => {
    const files = await given;
    if (!files.length) throw new Error("That folder is empty.");
    await open(files, signal);
  });
  onChoice(find(".choose-files", panel.root), false, take);
  onChoice(find(".choose-folder", panel.root), true, take);
  onDrop(panel.root.closest("section")!, take);
}

/** Left to itself, the browser would leave the page for a dropped file. */
export function allowDrops(): void {
  for (const type of ["dragover", "drop"] as const) addEventListener(type, (event) => holdsFiles(event) && event.preventDefault());
}
