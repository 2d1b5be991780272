"""The command's options, files and output. test_cli_expressions.py covers the language."""

import json
import re
import shlex
import sys

import gguf
import numpy as np
import pytest
from safetensors.numpy import save_file

from command import COMMAND, ROOT, run
from gguf_files import write_gguf


def test_help_and_version():
    assert re.fullmatch(r"tenweft \d+\.\d+\.\d+\n", run("--version").stdout)
    for name in ("devices", "inspect", "eval", "generate", "bench"):
        assert f"tenweft {name}" in run("--help").stdout
    assert "--quick" in run("bench", "--help").stdout


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ("", 2, "name a command"),
        ("frobnicate", 2, "unknown command 'frobnicate'"),
        ("devices --yaml", 2, "unknown option '--yaml'"),
        ("devices --json=1", 2, "--json takes no value"),
        ("inspect", 2, "missing"),
        ("inspect a b", 2, "unexpected argument 'b'"),
        ("inspect absent.npy", 1, "absent.npy"),
        ("eval", 2, "missing"),
        ("eval 1 -o", 2, "-o needs a value"),
        ("eval 1 -o absent/y.npy", 1, "absent/y.npy"),
        ("eval x x.npy", 2, "NAME=FILE"),
        ("eval x x=a x=b", 2, "'x' is bound twice"),
        ("eval x x=absent.npy", 1, "absent.npy"),
        ("eval 1 --device no-such-adapter", 3, "no-such-adapter"),
        ("eval 1 --device=99", 3, "99"),
        ("bench --filter nothing", 2, "no benchmark matches 'nothing'"),
    ],
)
def test_exit_codes(tmp_path, args, code, message):
    done = run(*args.split(), code=code, cwd=tmp_path)
    assert message.lower() in done.stderr.lower()
    assert done.stdout == ""


def test_devices():
    device = json.loads(run("devices", "--json").stdout)[0]
    assert device["limits"]["max_binding_bytes"] >= 128 << 20
    assert f"0: {device['name']}\n" in run("devices").stdout
    assert f"i32 [] on {device['name']}\n" in run("eval", "1", "--device", "0").stderr


def test_devices_end_with_the_cpu():
    device = json.loads(run("devices", "--json").stdout)[-1]
    assert device["kind"] == "cpu"
    assert f"cpu: {device['name']}\n" in run("devices").stdout
    assert f"i32 [] on {device['name']}\n" in run("eval", "1", "--device", "cpu").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system has a driver of its own")
def test_with_no_driver_the_default_is_the_cpu(monkeypatch, tmp_path):
    monkeypatch.delenv("TENWEFT_DEVICE", raising=False)
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(name, str(tmp_path / "absent.json"))
    assert [device["kind"] for device in json.loads(run("devices", "--json").stdout)] == ["cpu"]
    assert run("eval", "sum(arange(5))").stdout == "10\n"
    assert "mesa-vulkan-drivers" in run("eval", "1", "--device", "gpu", code=3).stderr


@pytest.fixture
def q4_0_file(tmp_path):
    """A GGUF file, and the values of its tensor "w"."""
    kind = gguf.GGMLQuantizationType.Q4_0
    blocks = gguf.quantize(np.random.default_rng(0).standard_normal((5, 64), np.float32), kind)

    def describe(writer):
        writer.add_string("title\x1b", "red\x1b[31m\n")
        writer.add_array("numbers", list(range(100)))
        writer.add_bool("flag", True)
        writer.add_float32("epsilon", 1e-5)

    path = write_gguf(tmp_path / "m.gguf", {"w": (blocks, kind)}, describe=describe)
    return path, gguf.dequantize(blocks, kind)


def test_inspect_gguf(q4_0_file):
    lines = [" ".join(line.split()) for line in run("inspect", q4_0_file[0]).stdout.splitlines()]
    assert lines == [
        "format: gguf",
        "metadata: 5",
        'general.architecture = "test"',
        r'title\x1b = "red\x1b[31m\n"',
        "numbers = [0, 1, 2, 3, 4, 5, ...] (100 items)",
        "flag = true",
        "epsilon = 1e-05",
        "tensors: 1",
        "w q4_0 180 bytes [5, 64]",
    ]


def test_names_are_escaped(tmp_path):
    name, path = "größe\x1b[2J\x9b\u202e", tmp_path / "t.safetensors"
    save_file({name: np.ones(2, np.float32)}, path)
    assert r"größe\x1b[2J\u009b\u202e " in run("inspect", path).stdout
    assert "\x1b" not in run("eval", "x", f"x={path}:\x1b[1m", code=1).stderr


def test_eval_q4_0(tmp_path, q4_0_file):
    path, w = q4_0_file
    run("eval", "w", f"w={path}:w", "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), w)
    run("eval", "arange(64.0) @ w.T", f"w={path}", "-o", tmp_path / "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.arange(64.0) @ w.T, rtol=1e-5)


def test_paths_with_colons_and_spaces(tmp_path):
    path = tmp_path / "run 12:30=é.safetensors"
    save_file({"dense/kernel:0": np.int32([1, 2]), "b": np.int32([10, 20])}, path)
    np.save(tmp_path / "a: b.npy", np.int32(100))
    bindings = [f"a={path}:dense/kernel:0", f"b={path}:b", f"c={tmp_path / 'a: b.npy'}"]
    assert run("eval", "a + b + c", *bindings).stdout == "[111 122]\n"
    assert "absent" in run("eval", "a", f"a={path}:absent", code=1).stderr


def test_wgsl_shows_one_fused_kernel(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(8, np.float32))
    wgsl = run("eval", "tanh(x * x + x)", "x=x.npy", "--wgsl", "--device=gpu", cwd=tmp_path).stdout
    assert wgsl.count("@compute") == 1
    assert "tanh" in wgsl


def test_expression_may_start_with_a_minus():
    assert run("eval", "-pi < 0").stdout == "True\n"
    assert run("eval", "--", "--pi < 0").stdout == "False\n"


@pytest.mark.parametrize(
    "x",
    [
        np.float32(2),
        np.float32(0.1),
        np.float32(-1.5e-7),
        np.int32(-3),
        np.float32([1, -2.5, 0.125, 100]),
        np.float32([0.1, np.nan, -np.inf, 0]),
        np.float32([1e-7, 2.5, -3e10]),
        np.float16([0.5, 2]),
        np.array([[True, False], [True, True]]),
        np.uint32([0, 2**32 - 1]),
        np.zeros((2, 0), np.float32),
        np.arange(100, dtype=np.uint8),
        np.arange(-4, 20, dtype=np.int32).reshape(2, 3, 4),
        np.arange(7 * 8 * 20, dtype=np.int32).reshape(7, 8, 20),
        np.random.default_rng(1).uniform(-9, 9, (40, 50)).astype(np.float32),
    ],
    ids=lambda x: f"{x.dtype}{x.shape}",
)
def test_prints_as_numpy_does(tmp_path, x):
    np.save(tmp_path / "x.npy", x)
    assert run("eval", "x", "x=x.npy", cwd=tmp_path).stdout == str(x) + "\n"


def test_documented_sessions():
    text = (ROOT / "docs/guide/command.md").read_text(encoding="utf-8")
    sessions = re.findall(r"```console\n\$ tenweft (.*?)\n(.*?)```", text, re.DOTALL)
    assert sessions
    for line, output in sessions:
        fails = output.startswith("tenweft:")
        done = run(*shlex.split(line), code=int(fails), cwd=ROOT)
        assert output in (done.stderr if fails else done.stdout)


def test_bench_checks_every_row():
    rows = json.loads(run("bench", "--quick", "--json").stdout)["rows"]
    scripts = "".join(path.read_text("utf-8") for path in ROOT.glob("bench/compare_*.py"))
    assert sorted(row["name"] for row in rows) == sorted({*re.findall(r'"(\w+)": Peer', scripts)})
    for row in rows:
        assert row["error"] <= 1e-5
        assert row["fastest"] <= row["seconds"] <= row["slowest"]
    by_name = {row["name"]: row for row in rows}
    assert by_name["chain"]["dispatches"] == 1
    large = by_name["matmul_large"]
    assert large["rate"] * large["seconds"] * 1e12 == pytest.approx(2 * 256**3, rel=1e-4)


def test_comparison_with_numpy(tmp_path):
    script, figures = ROOT / "bench" / "compare_numpy.py", tmp_path / "figures.json"
    options = ["--command", COMMAND, "--quick", "--rounds=1", "--threads=3", "--json", figures]
    table = run(script, *options, program=sys.executable).stdout
    rows = json.loads(figures.read_text())["rows"]
    assert len(rows) == 9
    for row in rows:
        assert f"| {row['name']} |" in table
        assert "3 threads" in row["device"]


def test_the_resnet_benchmark_checks_its_result(tmp_path):
    script, file = ROOT / "bench" / "resnet.py", tmp_path / "figures.json"
    run(script, "--device=cpu", "--size=40", "--batch=2", "--json", file, program=sys.executable)
    figures = json.loads(file.read_text())
    assert 0 < figures["error"] < 1e-5
    assert figures["dispatches"] >= 54  # one for each layer with weights


def test_bench_filter():
    lines = run("bench", "--quick", "--filter", "add,sum_r").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["row", "add", "sum_rows"]


def test_no_option_is_dropped():
    assert "given twice" in run("eval", "1", "--device", "cpu", "--device", "gpu", code=2).stderr
    assert "only one of" in run("tune", "--list", "--clear", code=2).stderr


def test_a_long_name_does_not_hide_the_end_of_a_message():
    stderr = run("eval", "1", "--device", "é" * 3000, code=3).stderr
    assert "é...é" in stderr
    assert "`tenweft devices` lists" in stderr
    assert "'x" + "y" * 9000 + "'" in run("eval", "1", "x" + "y" * 9000, code=2).stderr
