"""A tiny random Whisper with windows of one second, and its transcripts by NumPy."""

import json
from itertools import pairwise

import numpy as np
import tokenizers

import onnx
from onnx_graphs import normal, parse

RATE, FRAMES, WIDTH, POSITIONS = 16000, 100, 16, 14
END, START, TRANSLATE, TRANSCRIBE, NO_SPEECH, NO_STAMPS, STAMP = 20, 21, 25, 26, 27, 28, 29
VOCABULARY = STAMP + FRAMES // 2 + 1
LANGUAGES = {"en": 22, "de": 23, "fr": 24}
LETTERS = "abcdefghijklmnopqrst"
GENERATION = {
    "decoder_start_token_id": START,
    "eos_token_id": END,
    "no_timestamps_token_id": NO_STAMPS,
    "lang_to_id": {f"<|{code}|>": token for code, token in LANGUAGES.items()},
    "task_to_id": {"transcribe": TRANSCRIBE, "translate": TRANSLATE},
    "forced_decoder_ids": [[1, None], [2, TRANSCRIBE]],
    "suppress_tokens": [3, *range(START, NO_STAMPS)],
    "begin_suppress_tokens": [END, 5, STAMP],
    "max_initial_timestamp_index": 5,
    "num_beams": 1,
}
PARTS = ("decoder.key", "decoder.value", "encoder.key", "encoder.value")


def weights(bins):
    bias = np.r_[np.zeros(END), 1, np.zeros(STAMP - END - 1), np.linspace(0, -4, 51)]
    return {
        "hearing": normal(2 * bins, WIDTH) / 4,
        "tokens": normal(VOCABULARY, WIDTH),
        "places": normal(POSITIONS, WIDTH),
        "head": normal(WIDTH, VOCABULARY) / 2,
        "bias": bias.astype(np.float32),
    }


def ports(prefix, parts, kind):
    """Some exports fix the length of the encoder's cache."""
    length = {"past_key_values.0.encoder.key": 50}
    names = [f"{prefix}.0.{part}" for part in parts]
    return ", ".join(f'{kind}[1, 1, {length.get(n, "?")}, {WIDTH}] "{n}"' for n in names)


def decoder_body(has_past, position):
    """Keys are their own values, but for the sign."""
    past = (
        """ k = Concat <axis = 2> ("past_key_values.0.decoder.key", x)
            v = Concat <axis = 2> ("past_key_values.0.decoder.value", minus)
            hk = Identity("past_key_values.0.encoder.key")
            hv = Identity("past_key_values.0.encoder.value") """
        if has_past
        else """ k = Identity(x)  v = Identity(minus)
                 hk = Unsqueeze(encoder_hidden_states, zero)  hv = Neg(hk) """
    )
    return f"""
        at = {position if has_past else "Identity(zero)"}
        token = Gather(tokens, input_ids)  place = Gather(places, at)  sum = Add(token, place)
        x = Unsqueeze(sum, zero)  minus = Neg(x)  {past}
        kt = Transpose <perm = [0, 1, 3, 2]> (k)  s = MatMul(place, kt)  p = Softmax(s)
        own = MatMul(p, v)
        ht = Transpose <perm = [0, 1, 3, 2]> (hk)  hs = MatMul(x, ht)  hp = Softmax(hs)
        heard = MatMul(hp, hv)
        both = Add(own, heard)  y = Add(both, token)  flat = Squeeze(y, zero)
        product = MatMul(flat, head)  scores = Add(product, bias) """


def models(layout, bins, dtype):
    kind = {np.float32: "float", np.float16: "float16"}[dtype]
    w = {name: array.astype(dtype) for name, array in weights(bins).items()}
    hearing, w["zero"] = w.pop("hearing"), [0]
    states, logits = f"{kind}[1, 50, {WIDTH}]", f"{kind}[1, 1, {VOCABULARY}] logits"
    yield (
        "encoder_model",
        parse(
            f"""({kind}[1, {bins}, {FRAMES}] input_features) => ({states} last_hidden_state) {{
                t = Transpose <perm = [0, 2, 1]> (input_features)  pairs = Reshape(t, shape)
                y = MatMul(pairs, hearing)  last_hidden_state = Tanh(y) }}""",
            shape=[1, 50, -1],
            hearing=hearing,
        ),
    )
    ids, past = "int64[1, 1] input_ids", ports("past_key_values", PARTS, kind)
    first, whole = f"{ids}, {states} encoder_hidden_states", ports("present", PARTS, kind)
    names = ["logits", *(f'"present.0.{part}"' for part in PARTS)]
    results = ["scores", "k", "v", "hk", "hv"]
    if layout == "merged":
        shared = ", ".join(results)
        text = f"""({first}, {past}, int64[1] cache_position, bool[1] use_cache_branch)
            => ({logits}, {whole}) {{ {", ".join(names)} = If(use_cache_branch) <
            else_branch = first () => ({shared}) {{ {decoder_body(False, "")} }},
            then_branch = later () => (scores, k, v, no_k, no_v) {{
                {decoder_body(True, "Identity(cache_position)")}
                no_k = Identity(nothing)  no_v = Identity(nothing) }} > }}"""
        yield "decoder_model_merged", parse(text, nothing=np.zeros((0, 1, 1, WIDTH), dtype), **w)
        return
    ends = [f"{name} = Identity({result})" for name, result in zip(names, results, strict=True)]
    text = f"({first}) => ({logits}, {whole}) {{ {decoder_body(False, '')} {' '.join(ends)} }}"
    yield "decoder_model", parse(text, **w)
    body = decoder_body(True, 'Shape <start = 2, end = 3> ("past_key_values.0.decoder.key")')
    own = ports("present", PARTS[:2], kind)
    text = f"({ids}, {past}) => ({logits}, {own}) {{ {body} {' '.join(ends[:3])} }}"
    yield "decoder_with_past_model", parse(text, **w)


def write(folder, layout="merged", bins=80, dtype=np.float32, preprocessor=(), **generation):
    (folder / "onnx").mkdir(parents=True)
    for name, model in models(layout, bins, dtype):
        onnx.save(model, folder / "onnx" / f"{name}.onnx")
    sizes = {"vocab_size": VOCABULARY, "d_model": WIDTH, "max_target_positions": POSITIONS}
    files = {
        "config": sizes | {"decoder_layers": 1, "decoder_attention_heads": 1},
        "preprocessor_config": {"chunk_length": 1, "feature_size": bins, **dict(preprocessor)},
        "generation_config": GENERATION | generation,
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    vocabulary = {letter: token for token, letter in enumerate(LETTERS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.add_special_tokens([f"<|{token}|>" for token in range(END, STAMP)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def sound(seconds, seed=0, rate=RATE):
    """A new chord every tenth of a second. It fades, so that the windows differ in loudness."""
    t = np.arange(int(seconds * rate)) / rate
    pitches = np.random.default_rng(seed).uniform(100, 6000, (int(seconds * 10) + 1, 3))
    chord = np.sin(2 * np.pi * pitches[(t * 10).astype(int)] * t[:, None]).sum(1)
    return (0.3 * chord * np.sin(10 * np.pi * t) ** 2 * 0.5**t).astype(np.float32)


# ---- The oracle ----


def log_mel(samples, bins):
    padded = np.pad(np.pad(samples, (0, max(RATE - len(samples), 0))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:-1]
    power = abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), bins + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    triangles = [np.interp(np.arange(201) * 40, edges[i : i + 3], [0, 2, 0]) for i in range(bins)]
    logs = np.log10(np.maximum(power @ np.transpose(triangles) / (edges[2:] - edges[:-2]), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


def softmax(x):
    return np.exp(x - np.logaddexp.reduce(x))


def logits_after(w, heard, ids):
    x = w["tokens"][ids] + w["places"][: len(ids)]
    mixed = softmax(x @ w["places"][len(ids) - 1]) @ x + softmax(heard @ x[-1]) @ heard
    return (w["tokens"][ids[-1]] - mixed) @ w["head"] + w["bias"]


def choose(scores, new, timestamps):
    scores[GENERATION["suppress_tokens"] + GENERATION["begin_suppress_tokens"] * (not new)] = -1e9
    stamps = [token for token in new if token >= STAMP]
    if timestamps and not new:
        scores[:STAMP] = scores[STAMP + 6 :] = -1e9
    elif timestamps:
        closes = len(new) > 1 and new[-1] >= STAMP > new[-2]
        scores[NO_STAMPS] = scores[STAMP : stamps[-1] + (not closes)] = -1e9
        if new[-1] >= STAMP:
            scores[slice(END) if closes else slice(STAMP, None)] = -1e9
        if np.logaddexp.reduce(scores[STAMP:]) > scores[:STAMP].max():
            scores[:STAMP] = -1e9
    return int(scores.argmax())


def cut(new, frames):
    """A window's segments as (start frame, end frame, tokens), and the frames that they cover."""
    times = [2 * (token - STAMP) for token in new]
    cuts = [i for i in range(1, len(new)) if min(times[i - 1 : i + 1]) >= 0]
    if not cuts:
        return [(0, ([0] + [t for t in times if t >= 0])[-1] or frames, new)], frames
    is_whole = times[-1] >= 0 > times[-2]
    bounds = [0, *cuts, *[len(new)] * is_whole]
    parts = [(max(times[a], 0), times[b - 1], new[a:b]) for a, b in pairwise(bounds)]
    return parts, frames if is_whole else times[cuts[-1] - 1] or frames


def transcribe(samples, bins=80, language=None, task=None, timestamps=False, max_tokens=99):
    """The language, and the segments as tenweft gives them. An English model has no prompt."""
    w, mel, segments, seek = weights(bins), log_mel(samples, bins), [], 0
    timestamps |= len(mel) > FRAMES
    while seek < len(samples) // 160:
        window = mel[seek : seek + FRAMES]
        padded = np.pad(window, ((0, FRAMES - len(window)), (0, 0)))
        heard = np.tanh(padded.reshape(50, -1) @ w["hearing"])
        first = logits_after(w, heard, [START])
        language = language or max(LANGUAGES, key=lambda code: first[LANGUAGES[code]])
        named = [LANGUAGES.get(language), TRANSLATE if task == "translate" else TRANSCRIBE]
        prompt, new = [START, *named * (language in LANGUAGES), *[NO_STAMPS] * (not timestamps)], []
        while len(new) < min(max_tokens, POSITIONS - len(prompt)):
            if (token := choose(logits_after(w, heard, prompt + new), new, timestamps)) == END:
                break
            new.append(token)
        parts, frames = cut(new, len(window))
        for *span, tokens in parts:
            times = [min((seek + frame) * 160, len(samples)) / RATE for frame in span]
            if text := "".join(LETTERS[token] for token in tokens if token < END):
                segments.append((*times, text, tuple(tokens)))
        seek += frames
    return language, tuple(segments)
