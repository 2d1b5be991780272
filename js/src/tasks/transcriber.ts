// From speech to text, with Whisper.
import { BOOLEAN, checked, checkMethods, COUNT32, fields, FUNCTION, kind, oneOf, SIGNAL, STRING, tagOf } from "../core/arguments.js";
import { CoreError } from "../core/error.js";
import { pack, unpack } from "../core/marshal.js";
import { openSource, SOURCE } from "../files/source.js";
import { SEGMENT, TRANSCRIBE_OPTIONS, TRANSCRIPT } from "../generated/abi.js";
import { withCopies } from "../llm/copies.js";
import { MODEL_SOURCE } from "../llm/folder.js";
import { current, type Context } from "../runtime/context.js";
import { Resource } from "../tensor/resource.js";
import { openTask, TASK_OPTIONS, terminated, type TaskOptions, type TaskSource } from "./open.js";

/** Mono samples at the model's rate; or a sound file for the browser to decode, by its URL or its bytes. */
export type Recording = Float32Array | string | URL | Response | Blob | ArrayBuffer | Uint8Array;

/** Its times are in seconds, and its tokens include its timestamps. */
export interface Segment { start: number; end: number; text: string; tokens: number[] }

export interface Transcript {
  text: string;
  segments: Segment[];
  /** Its code; undefined if it was to be detected, and there was no speech. */
  language: string | undefined;
  /** From 0 to 1. */
  progress: number;
}

export interface TranscribeOptions {
  /** Such as "de" or "german". If the folder names none either, it is detected. */
  language?: string;
  task?: "transcribe" | "translate";
  /** Cuts a recording of one window into segments too, as longer ones are. */
  timestamps?: boolean;
  /** For each window. */
  maxTokens?: number;
  /** Gets the transcript so far, after each window. */
  onProgress?: (transcript: Transcript) => void;
  signal?: AbortSignal;
}

async function decode(file: Recording, rate: number): Promise<Float32Array> {
  const name = file instanceof Response ? file.url : typeof file === "string" || file instanceof URL ? file : (file as File).name ?? "the recording";
  if (!globalThis.OfflineAudioContext) throw new TypeError(`only a page can decode ${name}: give a Float32Array at ${rate} Hz`);
  try {
    const source = await (await openSource(file)).measured();
    const sound = await new OfflineAudioContext(1, 1, rate).decodeAudioData((await source.peek(source.size)).slice().buffer);
    const mono = new Float32Array(sound.length), count = sound.numberOfChannels;
    for (let channel = 0; channel < count; channel++) sound.getChannelData(channel).forEach((sample, i) => (mono[i] += sample / count));
    return mono;
  } catch (cause) {
    throw new RangeError(`${name} cannot be read as sound: ${(cause as Error).message}`, { cause });
  }
}

function segmentAt({ core }: Context, at: number): Segment {
  const { start, end, length, tokens, tokenCount } = unpack(core, SEGMENT, at);
  const from = core.view.getUint32(at + SEGMENT.fields.text.at, true); // The text may hold a NUL.
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(core.u8.subarray(from, from + length));
  return { start, end, text, tokens: [...new Int32Array(core.u8.buffer, tokens, tokenCount)] };
}

/** Whisper, with its weights on a device. No scope owns one. */
export class Transcriber extends Resource {
  /** The model's own. */
  readonly samplingRate: number;

  /** @internal Made by `transcriber`. */
  constructor(context: Context, handle: number) {
    super(context, handle, "task_close");
    this.samplingRate = context.call("transcriber_rate", handle);
  }

  /** Transcribes a recording of any length. */
  async transcribe(recording: Recording, { language, task, timestamps = false, maxTokens = 0, onProgress, signal }: TranscribeOptions = {}): Promise<Transcript> {
    const { context } = this, segments: Segment[] = [];
    const samples = tagOf(recording) === "Float32Array" ? recording as Float32Array : await decode(recording, this.samplingRate);
    const job = withCopies(context, (copy) => context.call("transcription_start", this.handle, BigInt(samples.length),
      pack(TRANSCRIBE_OPTIONS, { language: copy(terminated(language))[0], task: copy(terminated(task))[0], timestamps, maxTokens })));
    try {
      for (let text = ""; ;) {
        const report = unpack(context.core, TRANSCRIPT, context.call("transcription_report", job));
        const { status, error, progress, wantedStart, wantedCount } = report;
        if (status) throw new CoreError(status, error);
        for (let i = segments.length; i < report.segmentCount; i++) text += (segments[i] = segmentAt(context, report.segments + i * SEGMENT.bytes)).text;
        const transcript = { text, segments: [...segments], language: report.language || undefined, progress };
        onProgress?.(transcript);
        if (!wantedCount) return transcript;
        context.call("transcription_write", job, samples.subarray(wantedStart, wantedStart + wantedCount), wantedCount);
        for (let pause; await context.giveWay(), signal?.throwIfAborted(), (pause = context.call("transcription_step", job));) await context.core.completion(pause);
      }
    } finally {
      context.call("transcription_finish", job);
    }
  }
}

checkMethods(Transcriber, {
  transcribe: {
    recording: SOURCE,
    "options?": fields({
      language: STRING, task: oneOf("transcribe", "translate"), timestamps: BOOLEAN, onProgress: FUNCTION, signal: SIGNAL,
      maxTokens: kind("an integer from 1", (value) => COUNT32.test(value) && value !== 0),
    }),
  },
});

/** Opens Whisper from a folder, or by its name on the hub. */
export const transcriber = checked("tasks.transcriber", { from: MODEL_SOURCE, "options?": fields(TASK_OPTIONS) },
  async (from: TaskSource, options: TaskOptions = {}): Promise<Transcriber> => {
    const context = options.context ?? current();
    return new Transcriber(context, await openTask(context, from, options, (folder) => context.call("transcriber_open", folder)));
  });
