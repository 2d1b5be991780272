"""What is public is exported and documented. See docs/reference/compatibility.md."""

import re

from c_program import BUILD, output_of
from command import ROOT, run


def text_of(*patterns):
    return "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))


def test_the_library_exports_what_the_headers_declare():
    declared = re.findall(r"^TNW_API [^(]*?(\w+)\(", text_of("include/tenweft/*.h"), re.MULTILINE)
    table = output_of("nm", "-D", "--defined-only", BUILD / "libtenweft.so")
    assert {line.split()[-1] for line in table.splitlines()} == set(declared)


def test_each_command_names_its_flags_in_its_help():
    commands = re.findall(r"^tenweft (\w+)", run("--help").stdout, re.MULTILINE)
    assert commands
    for name in commands:
        source = text_of(f"cli/commands/{name}.c")
        source += text_of("cli/llm/session.c") if "session_parse" in source else ""
        taken = re.findall(r'{"(-[\w-]+)", ', source)
        named = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", run(name, "--help").stdout))
        assert set(taken) == named - {"--help", "--version"}


def test_the_table_of_variables_is_the_sources():
    folders = ("src", "onnx", "llm", "tasks", "cli", "python")
    source = text_of(*(f"{folder}/**/*.[ch]" for folder in folders), "python/**/*.py")
    read = set(re.findall(r'"(TENWEFT_\w+)"', source))
    read |= set(re.findall(r'(?:getenv\w*\(|environ(?:\.get\(|\[))"(\w+)"', source))
    read |= set(re.findall(r'{"([A-Z_]+)", ', text_of("src/gpu/cache_folder.c")))
    cells = re.findall(r"^\| (`.*?) \|", text_of("docs/reference/environment.md"), re.MULTILINE)
    assert read and set(re.findall(r"`(\w+)`", "".join(cells))) == read
