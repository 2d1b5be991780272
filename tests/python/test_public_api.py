"""What is public is what tests/api lists. See docs/compatibility.md."""

import pytest

import public_c
import public_command
import public_python
from c_program import BUILD, output_of
from command import ROOT


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return public_c.measure(tmp_path_factory.mktemp("measure"))


def check(name, lines):
    listed, found = set((ROOT / "tests/api" / name).read_text().splitlines()), set(lines)
    gone, new = ("\n".join(sorted(part)) for part in (listed - found, found - listed))
    if gone or new:
        pytest.fail(f"Promised, but gone:\n{gone}\nNot yet in tests/api/{name}:\n{new}", False)


def test_c(measured):
    check("c.txt", public_c.lines(measured))


def test_python():
    check("python.txt", public_python.lines())


def test_the_command_and_the_environment():
    check("command.txt", public_command.lines())


def test_the_library_exports_what_the_headers_declare():
    table = output_of("nm", "-D", "--defined-only", BUILD / "libtenweft.so")
    assert {line.split()[-1] for line in table.splitlines()} == set(public_c.FUNCTIONS)


def test_no_options_end_in_padding(measured):
    """A field put there later would not change the size, and so be read from old callers."""
    for name in public_c.DEFAULTS:
        last, _ = public_c.STRUCTS[name][-1]
        end = measured[f"offsetof({name}, {last})"] + measured[f"sizeof((({name} *)0)->{last})"]
        assert end == measured[f"sizeof({name})"], name


def test_every_variable_is_documented():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [name for name in public_command.variables() if name not in manual] == []
