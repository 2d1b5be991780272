// Language models, and their tokenizers.
export { Decoder, loadTokenizer, Tokenizer } from "./tokenizer.js";
export type { Batch, DecodeOptions, EncodeOptions, Texts, TokenIds, TokenizerOptions } from "./tokenizer.js";
