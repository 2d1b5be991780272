"""Whisper-tiny beside transformers, on speech that Piper makes."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers as hf
from huggingface_hub import hf_hub_download

import tenweft as tw
import whisper_export
from command import run
from onnx_files import FOLDER, PUBLISHED, published_file
from test_onnx_models import reference

REPOSITORY = "openai/whisper-tiny"
RATE, VOICE_RATE = 16000, 22050
SENTENCES = [
    "ðə wˈɛðɚ ɪz kˈoʊld tədˈeɪ, ænd ðə ɹˈɪvɚ ɪz fɹˈoʊzən.",
    "plˈiːz bɹˈɪŋ θɹˈiː ˈæpəlz ænd ɐ bˈɑːɾəl ʌv wˈɔːɾɚ.",
    "maɪ bɹˈʌðɚ wˈɜːks ɪn ɐ smˈɔːl hˈɑːspɪɾəl nˌɪɹ ðə stˈeɪʃən.",
    "wiː wɪl mˈiːt ɐɡˈɛn ˌɔn mˈʌndeɪ mˈɔːɹnɪŋ.",
    "ðə tʃˈɪldɹən ɑːɹ plˈeɪɪŋ ɪnðə ɡˈɑːɹdən bɪhˈaɪnd ðə hˈaʊs.",
]  # fmt: skip


@cache
def spoken(index):
    """At the voice's own rate. Its phonemes have a blank after each."""
    repository, name = PUBLISHED["piper"]
    table = json.loads(Path(hf_hub_download(repository, f"{name}.json")).read_text("utf-8"))
    ids = [id for sign in f"^{SENTENCES[index]}$" for id in (*table["phoneme_id_map"][sign], 0)]
    inputs = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    return reference(published_file("piper"))(inputs)["output"].ravel()


def speech(*indices):
    pause = np.zeros(VOICE_RATE, np.float32)
    parts = [part for index in indices for part in (spoken(index), pause)]
    return soxr.resample(np.concatenate(parts[:-1]), VOICE_RATE, RATE)


@cache
def model():
    return hf.WhisperForConditionalGeneration.from_pretrained(REPOSITORY).eval()


def exported(merged=True, half=False):
    folder = FOLDER / f"whisper-tiny-{'merged' if merged else 'pair'}-f{16 if half else 32}"
    if not (folder / "tokenizer.json").exists():
        whisper_export.export(model(), folder, merged=merged, half=half)
        for name in ("config", "generation_config", "preprocessor_config", "tokenizer"):
            shutil.copy(hf_hub_download(REPOSITORY, f"{name}.json"), folder)
    return folder


@pytest.fixture(scope="module")
def transcribe():
    return tw.tasks.transcriber(exported())


def theirs(samples, timestamps=False, **options):
    """Segments as (start, end, text)."""
    processor, is_long = hf.WhisperProcessor.from_pretrained(REPOSITORY), len(samples) > 30 * RATE
    whole = {"truncation": False, "padding": "longest"} if is_long else {}
    features = processor(samples, sampling_rate=RATE, return_tensors="pt", **whole).input_features
    with torch.no_grad():
        result = model().generate(
            features, return_timestamps=timestamps or is_long, return_segments=True, **options
        )
    return [
        (
            *(round(min(float(segment[end]), len(samples) / RATE), 3) for end in ("start", "end")),
            processor.decode(segment["tokens"], skip_special_tokens=True),
        )
        for segment in result["segments"][0]
    ]


def listed(result):
    return [(round(start, 3), round(end, 3), text) for start, end, text, _ in result.segments]


@pytest.mark.parametrize(
    "options", [{}, {"timestamps": True}, {"language": "german", "task": "translate"}], ids=str
)
def test_a_short_recording(transcribe, options):
    samples = speech(0, 1)
    result = transcribe(samples, **options)
    assert listed(result) == theirs(samples, **options)
    assert "the river is frozen" in result.text
    assert result.language == ("de" if "language" in options else "en")


def test_a_long_recording(transcribe):
    samples = speech(0, 1, 2, 3, 4, 2, 0, 3, 1, 4, 3, 2, 1, 0, 4, 1)
    result = transcribe(samples)
    assert len(samples) > 60 * RATE and len(result.segments) > 8
    assert listed(result) == theirs(samples)


@pytest.mark.parametrize("form", [{"merged": False}, {"half": True}], ids=str)
def test_other_exports(form):
    assert listed(tw.tasks.transcriber(exported(**form))(speech(2))) == theirs(speech(2))


@pytest.fixture
def stereo_file(tmp_path):
    mono = soxr.resample(speech(3, 4), RATE, 44100)
    soundfile.write(tmp_path / "speech.wav", np.stack([0.2 * mono, 0.8 * mono], 1), 44100)
    return tmp_path / "speech.wav"


def test_a_stereo_file(transcribe, stereo_file):
    samples = soxr.resample(soundfile.read(stereo_file, dtype="float32")[0].mean(1), 44100, RATE)
    assert listed(transcribe(stereo_file)) == theirs(samples)


def noise(count, slope=0):
    """Of power 1. White with a slope of 0, pink with 0.5 and brown with 1."""
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=count))
    samples = np.fft.irfft(
        spectrum / np.maximum(np.fft.rfftfreq(count, 1 / RATE), 20) ** slope, count
    )
    return samples / samples.std()


@pytest.mark.parametrize(
    ("level", "slope"), [(0, 0), (1e-4, 0), (1e-3, 0), (0.01, 0), (0.1, 0), (0.01, 0.5), (0.01, 1)]
)
def test_silence_and_steady_noise_have_no_text(transcribe, level, slope):
    """With its thresholds, transformers makes words up for most of these."""
    assert transcribe(level * noise(10 * RATE, slope), max_tokens=20).text == ""


def test_speech_is_heard_through_noise_and_under_a_louder_whine(transcribe):
    samples = speech(0) / speech(0).std()
    whine = 10 * np.sin(np.arange(len(samples)) * 2.5)
    for other in (noise(len(samples)), whine):
        assert "is cold today" in transcribe(0.01 * (samples + other), max_tokens=20).text


def test_in_chromium(transcribe, stereo_file, tmp_path):
    (tmp_path / "whisper").symlink_to(exported())
    script = Path(__file__).with_name("whisper_in_chromium.mjs")
    assert json.loads(run(script, tmp_path, program="node").stdout) == transcribe(stereo_file).text
