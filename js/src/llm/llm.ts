// Language models, and their tokenizers.
export type { FolderOptions, ModelSource } from "./folder.js";
export { Generation, type FinishReason, type Piece } from "./generation.js";
export type { HubOptions } from "./hub.js";
export { load, type LoadOptions } from "./load.js";
export { Model, type Message } from "./model.js";
export type { Allowed, ChatOptions, GenerateOptions, Ids, Sampling } from "./options.js";
export { Decoder, loadTokenizer, Tokenizer } from "./tokenizer.js";
export type { Batch, DecodeOptions, EncodeOptions, Texts, TokenIds, TokenizerOptions } from "./tokenizer.js";
