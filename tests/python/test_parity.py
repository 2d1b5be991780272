"""C, Python and JavaScript have the same ops. One that has a row in api/ops.py needs no entry here.

Names are C's, after the namespace. JavaScript's are read from its source, so it need not be built.
"""

import inspect
import re
from pathlib import Path

import tenweft as tw
from api import ops as table
from api.generator import javascript
from api.generator.headers import Headers
from api.generator.table import camel_case, resolve
from op_cases import NOT_OPS

ROOT = Path(__file__).parents[2]
HEADERS = Headers.read(ROOT / "include" / "tenweft")
FUNCTIONS = resolve(table.OPS, HEADERS, table.PYTHON_NAMES, table.JS_NAMES)
GENERATED = javascript.modules(FUNCTIONS)

# Python's name, and the op that it is in C and in JavaScript.
RENAMED = {
    "astype": "cast",
    "cumulative_prod": "cumprod",
    "cumulative_sum": "cumsum",
    "linalg.matrix_transpose": "transpose",
    "matrix_transpose": "transpose",
}
# C has one function, whose results are lazy, for what the others split up.
IN_C = {f"unique_{what}": "unique_all" for what in ("counts", "inverse", "values")}

PYTHON_ALONE = {
    # The array API standard asks for these, and they compute nothing of their own.
    *("conj", "positive", "real", "empty", "empty_like"),
    # torch.nn.functional has this too. It is an op of the top level.
    "nn.tanh",
    # These manage the default generator, which in C is a variable of the caller's.
    *("random.default_generator", "random.seed"),
}
# Ops of the table that Python spells in another way.
SPELT_IN_PYTHON = {
    "put": "x[indices] = values",
    "nn.batch_norm_training": "nn.batch_norm(training=True)",
}

NOT_NAMESPACES_OF_OPS = {"llm", "onnx", "optim", "tasks", "tuning"}


def python_ops():
    found = {name: getattr(tw, name) for name in tw.__all__ if name not in NOT_OPS}
    for space, module in list(found.items()):
        if inspect.ismodule(module) and space not in NOT_NAMESPACES_OF_OPS:
            found |= {f"{space}.{name}": getattr(module, name) for name in module.__all__}
    return {name for name, value in found.items() if inspect.isroutine(value)}


def js_exports(path):
    """The values that a module exports, with "space.name" for those of a namespace."""
    path = path.resolve().with_suffix(".ts")
    text = GENERATED[path.name] if path.parent.name == "generated" else path.read_text()
    names = set(re.findall(r"^export (?:const|(?:async )?function) (\w+)", text, re.M))
    for listed in re.findall(r"^export \{([^}]*)\}", text, re.M):
        names |= {item.split()[-1] for item in listed.split(",") if item.strip()}
    for space, source in re.findall(r'^export \* (?:as (\w+) )?from "(.*)"', text, re.M):
        names |= {f"{space}.{name}".lstrip(".") for name in js_exports(path.parent / source)}
    return names


def twins(python_name):
    """The names that would do in C, and in JavaScript."""
    space, _, name = python_name.rpartition(".")
    for function in FUNCTIONS:
        python, js = function.python, function.js
        if python and js and (python.namespace, python.name) == (space, name):
            return {function.name}, {f"{js.namespace}.{js.name}".lstrip(".")}
    name = RENAMED.get(python_name) or {v: k for k, v in table.PYTHON_NAMES.items()}.get(name, name)
    js_name = table.JS_NAMES.get(name) or camel_case(name)
    return {name, f"{space}_{name}", IN_C.get(python_name)}, {f"{space}.{js_name}".lstrip(".")}


def missing_twins(names):
    in_c, in_js = HEADERS.functions.keys(), js_exports(ROOT / "js" / "src" / "index.ts")
    return {
        (name, language)
        for name in names
        for language, wanted, has in zip(("C", "JS"), twins(name), (in_c, in_js), strict=True)
        if not wanted & has
    }


def test_every_op_of_python_is_in_c_and_javascript():
    assert len(python_ops()) > 150
    assert missing_twins(python_ops() - PYTHON_ALONE) == set()


def test_indexing_is_in_c_and_javascript():
    assert missing_twins(["index", "index_async", "set_index", "set_index_async"]) == set()


def test_onnx_models_load_in_c_and_javascript():
    assert "load" in tw.onnx.__all__ and missing_twins(["onnx.load"]) == set()
    assert {f"onnx.{name}" for name in ("Model", "load")} <= js_exports(ROOT / "js/src/index.ts")


def test_language_models_load_in_c_and_javascript():
    assert "load" in tw.llm.__all__ and missing_twins(["llm.load"]) == set()
    assert {f"llm.{name}" for name in ("Model", "Generation")} <= js_exports(
        ROOT / "js/src/index.ts"
    )


def test_tasks_open_in_c_and_javascript():
    assert {"embedder_open", "classifier_open"} <= HEADERS.functions.keys()
    assert {"tasks.embedder", "tasks.imageClassifier"} <= js_exports(ROOT / "js/src/index.ts")


def test_every_op_that_the_table_gives_javascript_is_in_python():
    reached = {name for op in python_ops() for name in twins(op)[0]}
    public = (f for f in FUNCTIONS if f.js and f.name not in reached)
    assert {f"{f.js.namespace}.{f.name}".lstrip(".") for f in public} == set(SPELT_IN_PYTHON)


def test_the_exceptions_are_all_needed():
    assert PYTHON_ALONE | RENAMED.keys() | IN_C.keys() <= python_ops()
    assert {name for name, _ in missing_twins(PYTHON_ALONE)} == PYTHON_ALONE
