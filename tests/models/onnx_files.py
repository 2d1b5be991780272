"""Published ONNX files, and our own exports, which are made once and kept."""

import os
import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

import onnx_exports
from command import COMMAND

FOLDER = Path(os.environ.get("TENWEFT_ONNX_MODELS", COMMAND.parent / "models"))
PUBLISHED = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def published_file(name):
    return Path(hf_hub_download(*PUBLISHED[name]))


def exported_file(name, exporter):
    folder = FOLDER / f"{name}-{exporter}"
    if not folder.exists():
        unfinished, network = folder.with_suffix(".part"), onnx_exports.NETWORKS[name]
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        model = onnx_exports.published(network)
        onnx_exports.export(network, model, exporter, unfinished / "model.onnx")
        unfinished.replace(folder)
    return folder / "model.onnx"
