"""The C examples of custom kernels and interop, which are built beside the command."""

from command import COMMAND, run


def output_of(name):
    return run(program=COMMAND.parent / "examples" / name).stdout


def test_custom_kernel_finds_the_known_area():
    assert output_of("custom_kernel") == "the Mandelbrot set's area is about 1.5\n"


def test_shared_device_needs_no_transfers():
    assert output_of("share_device_webgpu").splitlines() == [
        "lengths: 5.0 13.0 17.0 25.0",
        "tenweft moved 0 bytes through the host",
    ]
