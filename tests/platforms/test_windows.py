"""The command for Windows, under Wine. `make test-windows` runs this."""

import fcntl
import json
import os
import re
import shutil
import struct
import subprocess
import termios
import tty

import numpy as np
import pytest
import safetensors.numpy

import onnx_tiny
import tiny_vocabulary
from command import COMMAND, ROOT
from gguf_files import write_split_gguf
from terminal import Terminal
from tiny_families import Family
from tiny_model import Model, reciting

NAME = "é ж 日 😀"  # No single code page has all of these.
ENVIRONMENT = os.environ | {"TENWEFT_DEVICE": "cpu"}


def run(*args, code=0, typed="", program=COMMAND, **variables):
    """Gives stdout, or stderr for a failure."""
    command, env = ["wine", program, *args], ENVIRONMENT | variables
    done = subprocess.run(command, env=env, input=typed.encode(), capture_output=True, timeout=120)
    assert done.returncode == code, done.stderr
    return (done.stderr if code else done.stdout).decode().replace("\r\n", "\n")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in a folder outside ASCII, which holds another."""
    (tmp_path / NAME / NAME).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / NAME)
    return tmp_path / NAME / NAME


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def test_tensors_are_read_and_saved_over(folder):
    np.save(folder / "x.npy", np.array([1, 2], np.float32))
    safetensors.numpy.save_file({NAME: np.array([10, 20], np.float32)}, folder / f"{NAME}.st")
    assert NAME in run("inspect", f"{NAME}/{NAME}.st")
    for wanted in ([10, 40], [100, 800]):
        y = f"y={windows_path(folder)}\\{NAME}.st:{NAME}"
        run("eval", "x*y", f"x={NAME}\\x.npy", y, "-o", f"{NAME}/x.npy")
        assert np.load(folder / "x.npy").tolist() == wanted
    assert sorted(os.listdir(folder)) == ["x.npy", f"{NAME}.st"]
    assert "would destroy" in run("eval", "1", "-o", f"{NAME}/{NAME}.st", code=1)


def test_a_save_keeps_the_other_names_of_a_file(folder):
    np.save(folder / "x.npy", np.float32(1))
    os.link(folder / "x.npy", "other.npy")
    run("eval", "7", "-o", f"{NAME}/x.npy")
    assert np.load("other.npy") == 7
    assert os.listdir(folder) == ["x.npy"]


def test_errors_quote_paths_and_variables_as_they_are():
    assert f"'{NAME}.npy': cannot open" in run("inspect", f"{NAME}.npy", code=1)
    assert "not a regular file" in run("inspect", "NUL", code=1)
    assert f"'{NAME}'" in run("eval", "1", code=3, TENWEFT_PRESET=NAME)


def test_a_file_over_4_gib(folder):
    gap = 2**32 + 64
    header = json.dumps(
        {
            "gap": {"dtype": "U8", "shape": [gap], "data_offsets": [0, gap]},
            "far": {"dtype": "F32", "shape": [2], "data_offsets": [gap, gap + 8]},
        }
    ).encode()
    with open(folder / "big.st", "wb") as file:  # It is sparse.
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(gap, os.SEEK_CUR)
        file.write(struct.pack("<2f", 1200, 34))
    assert str(gap) in run("inspect", f"{NAME}/big.st")
    assert "1234" in run("eval", "sum(x)", f"x={NAME}/big.st:far")
    assert "would destroy" in run("eval", "1", "-o", f"{NAME}/big.st", code=1)


def test_an_onnx_model_with_external_data(folder):
    onnx_tiny.put(folder / "m.onnx", onnx_tiny.layer(f"{NAME}/w.bin"))
    onnx_tiny.put(folder / NAME / "w.bin", onnx_tiny.W.tobytes())
    np.save(folder / "x=.npy", onnx_tiny.ROWS)
    model, rows = f"{windows_path(folder)}\\m.onnx", f"{NAME}\\x=.npy"
    run("run", model, rows, "-o", f"{NAME}/y.npy")
    assert np.load(folder / "y.npy").tolist() == onnx_tiny.LAYER_OF_ROWS
    assert "is an input" in run("run", model, rows, "-o", f"{NAME}/X=.npy", code=1)
    assert np.array_equal(np.load(folder / "x=.npy"), onnx_tiny.ROWS)


def test_a_model_folder(folder):
    Family("llama 3").write_folder(folder)
    tiny_vocabulary.train().save(str(folder / "tokenizer.json"))
    prompt = ["--prompt", "!", "-n", "1", "--temperature", "0"]
    paths = (NAME, f"{NAME}\\", windows_path(folder))
    assert len({run("generate", path, *prompt) for path in paths}) == 1


@pytest.fixture
def model():
    """It writes only letters, which depend on all that came before."""
    model = Model(tied=False, context=256)
    letters = [model.tokenizer.token_to_id(letter) for letter in "abcdefghijklmnopqrstuvwxyz"]
    output = 0 * model.weights["output.weight"]
    output[letters] = model.weights["output.weight"][letters]
    model.set("output.weight", output)
    return model


def test_a_split_model_continues_a_prompt_as_the_reference_does(model, folder):
    shards = write_split_gguf(
        folder / "m.gguf", model.stored, 4, model.describe, model.architecture
    )
    ids = model.tokenizer.encode(NAME).ids
    for _ in range(4):
        ids.append(int(model.logits(np.array(ids))[-1].argmax()))
    options = ["--prompt", NAME, "-n", "4", "--temperature", "0"]
    text = run("generate", windows_path(shards[-1]), *options)
    assert text.strip().endswith(model.tokenizer.decode(ids[-4:]))


@pytest.fixture
def reciter(folder):
    """It answers every message with one letter."""
    tokenizer = tiny_vocabulary.train()
    ids = [
        tokenizer.token_to_id("Ċ"),
        *tokenizer.encode("ж").ids,
        tokenizer.token_to_id("<|im_end|>"),
    ]
    return windows_path(reciting(ids, context=256).write(folder / f"{NAME}.gguf"))


def test_a_chat_through_pipes(reciter):
    assert run("chat", reciter, typed=f"\ufeff{NAME}\r\n\x1a\r\nHi") == "ж\n" * 3


class Console(Terminal):
    """Wine makes a Windows console of a terminal."""

    def __init__(self, *args):
        super().__init__(["wine", COMMAND, *args], ENVIRONMENT)

    def set_up(self, far):
        tty.setraw(far)  # Wine does so only at its first read.
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 50, 250, 0, 0))

    def read_more(self):
        """Passes over the console's own escapes."""
        super().read_more()
        self.unread = re.sub(rb"\x1b\[[\d;?]*[A-Za-z]", b"", self.unread)


def test_a_console_takes_the_same_text_as_a_pipe(model, folder):
    chat = ["chat", windows_path(model.write(folder / "m.gguf")), "-n", "12", "--temperature", "0"]
    answer = run(*chat, typed="éж日\n").strip()
    assert answer != run(*chat, typed="e??\n").strip()
    with Console(*chat) as console:
        console.read_until(">")
        console.type("éж日\r")
        console.read_until(answer)
        console.read_until(">")
        console.type("/exit\r")
        assert console.process.wait(60) == 0


def test_a_console_shows_an_answer(reciter):
    with Console("generate", reciter, "--chat", "--prompt", "Hi") as console:
        console.read_until("ж")


def test_a_console_shows_a_name():
    safetensors.numpy.save_file({"éж日": np.zeros(1, np.float32)}, "x.st")
    with Console("inspect", "x.st") as console:
        console.read_until("éж日")


def test_an_error_on_a_console():
    with Console("inspect", "éж日.npy") as console:
        console.read_until("'éж日.npy'")


@pytest.fixture
def program(folder):
    """A copy of the command with wgpu-native, in a folder outside ASCII."""
    (folder / "bin/tenweft").mkdir(parents=True)
    for name in ("tenweft.exe", "wgpu_native.dll", "tests/bcryptprimitives.dll"):
        shutil.copy(COMMAND.parent / name, folder / "bin")
    return folder / "bin/tenweft.exe"


def test_tuning_on_vulkan_is_stored_in_a_folder_outside_ascii(program, folder):
    """Wine passes Vulkan on to the machine's driver. Its Direct3D compiles no compute shader."""
    index = re.search(r"^(\d+): .*\n.* on Vulkan", run("devices", program=program), re.M)[1]
    cache = windows_path(folder / NAME)
    gpu = {"program": program, "TENWEFT_DEVICE": index, "TENWEFT_CACHE_DIR": cache}
    untuned = run("tune", "--list", **gpu)
    assert "499500" in run("eval", "sum(arange(1000))", TENWEFT_TUNE="1", **gpu)
    assert len(os.listdir(folder / NAME)) == 1
    assert run("tune", "--list", **gpu) != untuned
    run("tune", "--clear", **gpu)
    assert not os.listdir(folder / NAME)


@pytest.mark.parametrize(
    ("place", "is_used"), [("bin", True), ("bin/tenweft", True), ("working folder", False)]
)
def test_dxc_is_used_where_it_is_present(program, folder, place, is_used):
    shutil.copy(COMMAND.parent / "tests/dxc/dxcompiler.dll", folder / place if is_used else ".")
    assert ("DXC was asked for" in run("devices", program=program)) == is_used


def test_the_demo():
    demo = ["wine", COMMAND.parent / "examples/demo.exe", ROOT / "examples/data/digits.npy"]
    assert b"%" in subprocess.check_output(demo, env=ENVIRONMENT)
