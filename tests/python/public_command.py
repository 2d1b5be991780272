"""The command's flags and the environment variables, as the lines of tests/api/command.txt."""

import json
import re

from command import ROOT, run

SOURCES = (".c", ".h", ".py")


def flags():
    """Those that each command's parser takes, which are also those that its help names."""
    for name in re.findall(r"^tenweft (\w+)", run("--help").stdout, re.MULTILINE):
        taken = re.findall(r'{"(-[\w-]+)", (NULL)?', (ROOT / "cli" / f"{name}.c").read_text())
        named = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", run(name, "--help").stdout))
        assert {flag for flag, _ in taken} == named - {"--help", "--version"}
        yield f"tenweft {name}"
        yield from (f"tenweft {name} {flag}{' VALUE' if value else ''}" for flag, value in taken)


def functions():
    """Those of expressions, beside the elementwise ops of the C headers."""
    source = (ROOT / "cli/expr_functions.c").read_text()
    for name, parameters in re.findall(r'{"(\w+)", run_\w+, \d, {(.*?)}', source):
        yield f"eval {name}({parameters})".replace('"', "")
    aliases = re.search(r"aliases\[\]\[2\] = {(.*?)};", source, re.DOTALL)[1]
    yield from (f"eval {new} = {old}" for new, old in re.findall(r'"(\w+)", "(\w+)"', aliases))


def keys(record, prefix):
    for key, value in record.items():
        yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def variables():
    folders = [ROOT / name for name in ("src", "llm", "cli", "python")]
    files = [file for folder in folders for file in folder.rglob("*") if file.suffix in SOURCES]
    return {name for file in files for name in re.findall(r'"(TENWEFT_\w+)"', file.read_text())}


def lines():
    cpu = json.loads(run("devices", "--json").stdout)[-1]
    environment = [f"environment {name}" for name in variables()]
    return [*flags(), *functions(), *keys(cpu, "devices --json "), *environment]
