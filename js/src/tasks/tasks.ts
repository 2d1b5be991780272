// Whole tasks, from a text, a picture or a recording to an answer.
export type { TaskOptions, TaskSource } from "./open.js";
export { ImageClassifier, imageClassifier, type Label } from "./classifier.js";
export { Embedder, embedder, type EmbedOptions, type Embeddings } from "./embedder.js";
export type { Picture } from "./picture.js";
export { Transcriber, transcriber, type Recording, type Segment, type TranscribeOptions, type Transcript } from "./transcriber.js";
