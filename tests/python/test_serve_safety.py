"""Who may use the server, and how it bears load."""

import gc
import json
import logging
import os
import re
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import openai
import pytest

import tenweft as tw
from serving import PATIENCE, error_of, reply_of, serving, start, wait_until
from tenweft.serve._app import MOST_BODY_BYTES
from tiny_model import Model

SHORT = {"prompt": "a", "max_tokens": 2}
LONG = {"prompt": "a", "max_tokens": 1000, "ignore_eos": True}
PAGE = "https://page.example"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return Model(layers=1, tied=False, context=1024).write(tmp_path_factory.mktemp("m") / "m.gguf")


@pytest.fixture(scope="module")
def model(path):
    return tw.llm.load(path)


@pytest.fixture(scope="module")
def server(model):
    with serving({"tiny": model}, queue=20) as running:
        yield running


class Spy:
    """Keeps the generations that the server starts, and calls `each` before every token."""

    def __init__(self, generate):
        self.texts, self.each, self._generate = [], lambda _: None, generate

    def __call__(self, prompt, **options):
        self.texts.append(self._generate(prompt, allow=lambda new: self.each(new), **options))
        return self.texts[-1]


@pytest.fixture
def spy(model, monkeypatch):
    monkeypatch.setattr(model, "generate", Spy(model.generate))
    return model.generate


# ---- Access ----


def test_a_foreign_host_is_refused(server):
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8000"):
        assert server.ask("models", headers={"Host": host}).status == 200
    for host in (
        "page.example",
        "localhost.page.example",
        "127.0.0.1.example:80",
        "a@localhost",
        "",
    ):
        error_of(server.ask("models", headers={"Host": host}), 403)


def test_a_foreign_page_runs_nothing(server, spy):
    for origin in (PAGE, "null"):
        simple = server.ask("completions", SHORT, {"Origin": origin, "Content-Type": "text/plain"})
        error_of(simple, 403)
        assert not any(name.lower().startswith("access-control") for name in simple.headers)
    assert spy.texts == []


def test_a_key_a_name_and_a_page(model):
    with serving({"tiny": model}, key="secret", hosts=["Loom.example"], origins=[PAGE]) as server:
        assert server.client.models.list().data
        with pytest.raises(openai.AuthenticationError):
            server.client.with_options(api_key="secre").models.list()
        for wrong in ("", "Bearer ", "Basic secret", "Bearer sécret"):
            error_of(server.ask("completions", SHORT, {"Authorization": wrong}), 401)
        headers = {"Authorization": "Bearer secret", "Host": "loom.example", "Origin": PAGE}
        asking = {"Origin": PAGE, "Access-Control-Request-Method": "POST"}
        asking |= {"Access-Control-Request-Headers": "authorization"}
        for reply in (
            server.ask("completions", headers=asking, method="OPTIONS"),
            server.ask("completions", SHORT, headers),
        ):
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (200, PAGE)
        error_of(server.ask("completions", SHORT, headers | {"Origin": PAGE + ".other"}), 403)


def test_a_request_names_no_file(server, path, tmp_path):
    error_of(server.ask("completions", SHORT | {"model": str(path)}), 404)
    (tmp_path / "schema.json").write_text('{"type": "null"}')
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for address in (tmp_path.as_uri(), f"http://127.0.0.1:{bait.getsockname()[1]}"):
            schema = {"schema": {"$ref": f"{address}/schema.json"}}
            body = {"messages": [{"role": "user", "content": "a"}]}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            assert error_of(server.ask("chat/completions", body), 400)["param"] == "response_format"
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_a_failure_is_told_and_its_message_not_logged(server, spy, caplog):
    def fail(tokens):
        if tokens:
            raise RuntimeError("pri" + "vate")

    spy.each = fail
    with caplog.at_level(logging.DEBUG, "tenweft.serve"):
        assert "private" in error_of(server.ask("completions", SHORT), 500)["message"]
        assert b'data: {"error":' in server.ask("completions", SHORT | {"stream": True}).data
    assert "RuntimeError" in caplog.text and "private" not in caplog.text
    assert server.ask("completions", SHORT | {"max_tokens": 1}).status == 200


# ---- The command ----


def test_the_command_listens_on_loopback_and_logs_no_prompt(path):
    with start(path, key="secret") as process:
        try:
            line = process.stdout.readline()
            port = int(re.fullmatch(r"Serving m\.gguf at http://127\.0\.0\.1:(\d+)/v1\n", line)[1])
            for key, count, status in (("secret", 1, 200), ("secret", 2000, 400), ("no", 1, 401)):
                connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
                body = json.dumps({"model": "m.gguf", "prompt": "private " * count})
                headers = {"Authorization": f"Bearer {key}"}
                connection.request("POST", "/v1/completions?private", body, headers)
                assert reply_of(connection).status == status
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[0], process.returncode) == ("", 0)


def test_another_address_needs_a_key(tmp_path):
    # With no model to load, it would end even if this check failed.
    with start(tmp_path / "missing.gguf", "--host", "0.0.0.0", key=" ") as process:
        assert "set a key in TENWEFT_API_KEY" in process.communicate()[0]
    assert process.returncode == 1


# ---- Load ----


def test_the_limit_on_bodies(server):
    body = json.dumps(SHORT).encode().ljust(MOST_BODY_BYTES)
    assert server.ask("completions", body).status == 200
    claimed = {"Content-Length": str(MOST_BODY_BYTES + 1)}  # and never sent
    assert str(MOST_BODY_BYTES) in error_of(server.ask("completions", b"", claimed), 413)["message"]
    assert server.ask("completions", iter([body])).status == 200
    error_of(server.ask("completions", iter([body, b" "])), 413)


def test_a_full_queue_and_those_who_leave_it(server, spy):
    gate = threading.Event()
    spy.each = lambda _: gate.wait(PATIENCE) and None
    try:
        running = server.send("completions", SHORT)
        wait_until(lambda: spy.texts)
        waiting = [server.send("completions", SHORT | {"stream": i % 2 == 0}) for i in range(20)]
        wait_until(lambda: len(server.worker._waiting) == 20)
        refused = server.ask("completions", SHORT)
        assert error_of(refused, 429) and refused.headers["Retry-After"]
        assert server.ask("models").status == 200
        for connection in waiting[2:]:
            connection.close()
        wait_until(lambda: len(server.worker._waiting) == 2)
    finally:
        gate.set()
    assert [reply_of(each).status for each in (running, *waiting[:2])] == [200] * 3
    assert len(spy.texts) == 3


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_stops_the_generation(server, spy, stream):
    spy.each = lambda _: time.sleep(0.01)
    connection = server.send("completions", LONG | {"stream": stream})
    wait_until(lambda: spy.texts and spy.texts[0].tokens)
    if stream:
        assert connection.getresponse().readline().startswith(b"data: ")
    connection.close()
    wait_until(lambda: spy.texts[0].finish_reason)
    assert spy.texts[0].finish_reason == "cancelled"


def test_a_slow_reader_holds_up_nobody(server, spy):
    slow = server.send("completions", LONG | {"stream": True, "logprobs": 20})
    wait_until(lambda: spy.texts)
    assert server.ask("completions", SHORT).status == 200
    data = reply_of(slow).data
    assert len(data) > 1 << 19 and data.endswith(b"[DONE]\n\n")


def test_twenty_clients_get_their_own_answers(server, model):
    def ask(number):
        options = {"messages": [{"role": "user", "content": str(number)}], "seed": number}
        options |= {"model": "tiny", "max_tokens": 20, "temperature": 1, "stream": number % 2 == 0}
        reply = server.client.chat.completions.create(**options)
        if options["stream"]:
            return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
        return reply.choices[0].message.content

    expected = [model.chat(str(n), max_tokens=20, temperature=1, seed=n).read() for n in range(20)]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(ask, range(20))) == expected
    assert len(set(expected)) == 20


def test_memory_is_flat_over_a_thousand_requests(server):
    def after(count):
        for number in range(count):
            body = {"prompt": f"{number} " * 8, "max_tokens": 2, "stream": number % 2 == 0}
            refused = number % 10 == 0
            reply = server.ask("completions", body | ({"prompt": [9999]} if refused else {}))
            assert reply.status == (400 if refused else 200)
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return sys.getallocatedblocks(), pages * os.sysconf("SC_PAGE_SIZE")

    before, later = after(120), after(1000)
    assert later[0] - before[0] < 500 and later[1] - before[1] < 4 << 20
