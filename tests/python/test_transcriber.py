"""The transcriber on a tiny random Whisper, beside the same algorithm in NumPy."""

import json
import re
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

import c_program
import onnx
import tenweft as tw
import tiny_whisper
from tiny_whisper import RATE, sound, write

LONG = sound(4.503)
RISE = np.linspace(0, 1, int(0.95 * RATE)) ** 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def transcribe(folder):
    return tw.tasks.transcriber(folder)


def assert_as_oracle(result, samples, **options):
    language, segments = tiny_whisper.transcribe(samples, **options)
    assert segments and (result.language, result.segments) == (language, segments)


@pytest.mark.parametrize(
    "options",
    [{}, {"timestamps": True}, {"language": "de"}, {"task": "translate"}, {"max_tokens": 5}],
    ids=str,
)
def test_recordings_of_any_length(transcribe, options):
    for seed, seconds in enumerate([0.4, 1, 1.011, 3.27]):
        samples = sound(seconds, seed)
        assert_as_oracle(transcribe(samples, **options), samples, **options)


def test_languages_are_detected_or_named(transcribe, tmp_path):
    assert transcribe(sound(1)).language == "fr"
    renamed = write(tmp_path, lang_to_id={"<|en|>": 22, "<|haw|>": 24, "<|de|>": 23})
    assert tw.tasks.transcriber(renamed)(sound(1)).language == "haw"
    for name in ("de", "German", "<|de|>"):
        assert transcribe(sound(1), language=name, max_tokens=1).language == "de"


def test_two_decoders_and_128_bins(tmp_path):
    result = tw.tasks.transcriber(write(tmp_path, "pair", bins=128))(LONG)
    assert_as_oracle(result, LONG, bins=128)


def test_half_precision(tmp_path):
    result = tw.tasks.transcriber(write(tmp_path, dtype=np.float16))(sound(1), max_tokens=4)
    assert_as_oracle(result, sound(1), max_tokens=4)


def test_a_model_that_knows_only_english(tmp_path):
    english = tw.tasks.transcriber(write(tmp_path, is_multilingual=False, forced_decoder_ids=None))
    result = english(LONG)
    assert (result.language, result.segments) == ("en", tiny_whisper.transcribe(LONG, 80, "-")[1])
    for options in ({"language": "de"}, {"task": "translate"}):
        with pytest.raises(ValueError, match="does not know"):
            english(LONG, **options)


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ({"language": "german", "task": "translate"}, {"language": "de", "task": "translate"}),
        ({"forced_decoder_ids": [[1, 24], [2, 25]]}, {"language": "fr", "task": "translate"}),
        ({"return_timestamps": True, "max_new_tokens": 3}, {"timestamps": True, "max_tokens": 3}),
        ({"max_length": 2}, {"max_tokens": 2}),
    ],
    ids=str,
)
def test_keys_are_applied(tmp_path, keys, options):
    assert_as_oracle(tw.tasks.transcriber(write(tmp_path, **keys))(sound(1)), sound(1), **options)


@pytest.mark.parametrize(
    ("keys", "name", "error"),
    [
        ({"num_beams": 5}, "num_beams", NotImplementedError),
        ({"do_sample": True}, "do_sample", NotImplementedError),
        ({"bad_words_ids": [[1]]}, "bad_words_ids", NotImplementedError),
        ({"language": "klingon"}, "language", NotImplementedError),
        ({"forced_decoder_ids": [[1, 4]]}, "forced_decoder_ids", NotImplementedError),
        ({"preprocessor": {"dither": 1e-4}}, "dither", NotImplementedError),
        ({"suppress_tokens": [80]}, "suppress_tokens", ValueError),
        ({"no_timestamps_token_id": None}, "no_timestamps_token_id", ValueError),
        ({"preprocessor": {"chunk_length": 61}}, "chunk_length", ValueError),
    ],
    ids=str,
)
def test_keys_are_refused_by_name(tmp_path, keys, name, error):
    with pytest.raises(error, match=rf"_config\.json.*{name}"):
        tw.tasks.transcriber(write(tmp_path, **keys))


def test_models_that_do_not_fit_are_refused(tmp_path):
    write(tmp_path, "pair")
    path, config = tmp_path / "onnx/decoder_model.onnx", tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"decoder_layers": 2}))
    with pytest.raises(ValueError, match="KV cache of 2 layers"):
        tw.tasks.transcriber(tmp_path)
    model = onnx.load(path)
    model.graph.input.append(onnx.helper.make_tensor_value_info("mood", 1, [1]))
    onnx.save(model, path)
    with pytest.raises(NotImplementedError, match="mood"):
        tw.tasks.transcriber(tmp_path)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=r"decoder_model\.onnx"):
        tw.tasks.transcriber(tmp_path)


def test_silence_has_no_text(transcribe):
    hiss = np.random.default_rng(0).integers(-2, 3, 3 * RATE) / 32768
    for samples in (np.zeros(0), sound(0.005), np.zeros(RATE // 2), hiss):
        assert transcribe(samples) == ((), None, 1)
    late = transcribe(np.r_[np.zeros(2 * RATE + 100, np.float32), sound(1)])
    assert late.segments[0].start >= 2


@pytest.mark.parametrize(("no_speech", "logprob"), [(0, 0), (1, 0), (0, -99)])
def test_a_window_is_dropped_if_both_thresholds_say_so(tmp_path, no_speech, logprob):
    folder = write(tmp_path, no_speech_threshold=no_speech, logprob_threshold=logprob)
    assert bool(tw.tasks.transcriber(folder)(sound(0.95) * RISE).text) == bool(no_speech or logprob)


def test_or_if_the_model_doubts_it_and_it_is_steady(tmp_path, transcribe):
    hiss = np.random.default_rng(0).normal(0, 0.01, RATE // 2)
    doubting = tw.tasks.transcriber(write(tmp_path, no_speech_threshold=0, logprob_threshold=-99))
    assert transcribe(hiss).text and not doubting(hiss).text
    assert doubting(hiss * np.linspace(0, 1, len(hiss))).text
    assert not doubting(np.cumsum(hiss) / 10).text  # rumble


@pytest.mark.parametrize(("power", "has_text"), [(0.4, True), (0.6, False)])
def test_a_steady_sound_needs_only_the_square_of_the_threshold(tmp_path, power, has_text):
    hiss = np.random.default_rng(0).normal(0, 0.01, RATE)
    w = tiny_whisper.weights(80)
    heard = np.tanh(tiny_whisper.log_mel(hiss, 80).reshape(50, -1) @ w["hearing"])
    chances = tiny_whisper.softmax(tiny_whisper.logits_after(w, heard, [tiny_whisper.START]))
    folder = write(tmp_path, no_speech_threshold=chances[tiny_whisper.NO_SPEECH] ** power)
    assert bool(tw.tasks.transcriber(folder)(hiss).text) == has_text


def test_progress_and_stopping(transcribe):
    seen = []
    result = transcribe(LONG, progress=seen.append)
    parts = [transcript.progress for transcript in seen]
    assert parts == sorted(set(parts)) and (parts[0], parts[-1]) == (0, 1) and seen[-1] == result
    assert len({transcript.text for transcript in seen}) > 4
    assert all(result.text.startswith(transcript.text) for transcript in seen)

    def stop(transcript):
        if transcript.text:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        transcribe(LONG, progress=stop)
    assert transcribe(LONG) == result


def test_a_long_recording_is_not_held_in_memory(transcribe):
    silence = np.broadcast_to(np.float32(0), 1200 * RATE)
    tracemalloc.start()
    transcribe(silence)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * silence.nbytes


def test_stereo_files_at_any_rate(transcribe, tmp_path):
    path, stereo = tmp_path / "a.wav", np.stack([sound(2.2, seed, 44100) for seed in (1, 2)], 1)
    soundfile.write(path, stereo, 44100, "FLOAT")
    result = transcribe(path)
    assert_as_oracle(result, soxr.resample(stereo.mean(1), 44100, RATE))
    with path.open("rb") as file:
        assert transcribe(file) == transcribe(path.read_bytes()) == result
    assert transcribe(stereo, sampling_rate=44100) == result


def test_bad_input(transcribe, tmp_path):
    (tmp_path / "notes.wav").write_text("no sound")
    for recording, options, error, message in [
        (tmp_path / "notes.wav", {}, ValueError, "notes.wav"),
        (tmp_path / "absent.wav", {}, FileNotFoundError, "absent.wav"),
        (tmp_path / "notes.wav", {"sampling_rate": 8000}, TypeError, "sampling_rate"),
        (np.zeros(400, np.int16), {}, TypeError, "int16"),
        (np.zeros((2, 400)), {}, ValueError, "[2, 400]"),
        (np.r_[LONG, np.nan], {}, ValueError, f"sample {len(LONG)} is"),
        (LONG, {"sampling_rate": 16}, ValueError, "rate is 16"),
        (LONG, {"language": "es"}, ValueError, "language"),
        (LONG, {"task": "sing"}, ValueError, "sing"),
        (LONG, {"max_tokens": 0}, ValueError, "max_tokens"),
    ]:
        with pytest.raises(error, match=re.escape(message)):
            transcribe(recording, **options)


PROGRAM = r"""
#include <stdio.h>
#include <tenweft/tenweft.h>

static float samples[1 << 17];

int main(void) {
    int64_t count = (int64_t)fread(samples, 4, 1 << 17, fopen("samples", "rb"));
    tnw_context *ctx = tnw_open(NULL);
    tnw_folder *folder = tnw_folder_open(ctx, "whisper", NULL);
    tnw_task *transcriber = tnw_transcriber_open(folder);
    tnw_folder_close(folder);
    tnw_transcription *whole = tnw_transcribe(transcriber, samples, count, NULL);
    tnw_transcription *left = tnw_transcription_start(transcriber, count, NULL);
    tnw_task_close(transcriber);
    tnw_transcription_write(left, samples, tnw_transcription_report(left)->wanted_count);
    tnw_transcription_write(left, samples, 7);
    puts(tnw_transcription_report(whole)->text);
    if (tnw_transcription_finish(whole) == TNW_OK && tnw_transcription_finish(left) != TNW_OK)
        puts(tnw_last_error(ctx));
    tnw_close(ctx);
}
"""


def test_from_c(transcribe, tmp_path):
    write(tmp_path / "whisper")
    LONG.tofile(tmp_path / "samples")
    (tmp_path / "main.c").write_text(PROGRAM)
    printed = c_program.output_of(c_program.build(tmp_path / "main.c", tmp_path), cwd=tmp_path)
    assert printed.splitlines() == [transcribe(LONG).text, "the job wants 0 samples, not 7"]
