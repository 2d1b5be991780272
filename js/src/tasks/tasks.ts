// Whole tasks, from a text, a picture or a recording to an answer.
export type { TaskOptions, TaskSource } from "./open.js";
