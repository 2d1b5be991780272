"""Runs the server on a free port of loopback, in this process."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

import openai

from tenweft.serve._access import Access
from tenweft.serve._server import listen, make_server, url_of
from tenweft.serve._worker import Worker

PATIENCE = 60


class Running:
    def __init__(self, url, worker=None):
        self.address, self.worker = urlsplit(url).netloc, worker
        self.client = openai.OpenAI(
            base_url=url,
            api_key="secret",
            max_retries=0,
            timeout=PATIENCE,
            http_client=openai.DefaultHttpxClient(trust_env=False),
            _strict_response_validation=True,
        )

    def send(self, path, body=None, headers=None, method=None):
        """Sends a request, and gives its connection. A dict goes as JSON."""
        connection = HTTPConnection(self.address, timeout=PATIENCE)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        method = method or ("GET" if body is None else "POST")
        connection.request(method, f"/v1/{path}", data, headers or {})
        return connection

    def ask(self, *args, **options):
        return reply_of(self.send(*args, **options))


def reply_of(connection):
    """The response, with its bytes in `data`."""
    with contextlib.closing(connection):
        response = connection.getresponse()
        response.data = response.read()
        return response


def error_of(response, status):
    assert response.status == status, response.data
    error = json.loads(response.data)["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    return error


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def start(*args, key=""):
    """The command, in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "tenweft.serve", *args, "--port", "0", "--device", "cpu"],
        env=os.environ | {"TENWEFT_API_KEY": key},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@contextlib.contextmanager
def serving(models, queue=64, truncates=False, **access):
    with listen("127.0.0.1", 0, False) as listener, contextlib.closing(Worker(queue)) as worker:
        # So that the system's buffers do not hide a slow reader.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        server = make_server(models, worker, Access(**access), truncates)
        running = Running(url_of(listener), worker)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield running
        finally:
            running.client.close()
            server.should_exit = True
            thread.join()
