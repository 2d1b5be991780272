"""A program on a pseudo-terminal."""

import os
import pty
import select
import subprocess

import pytest


class Terminal:
    def __init__(self, command, env=None):
        self.near, far = pty.openpty()
        self.set_up(far)
        self.process = subprocess.Popen(command, stdin=far, stdout=far, stderr=far, env=env)
        self.unread = b""
        os.close(far)

    def set_up(self, far):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.near)

    def type(self, text):
        os.write(self.near, text.encode())

    def read_more(self):
        assert select.select([self.near], [], [], 60)[0], self.unread
        try:
            self.unread += os.read(self.near, 4096)
        except OSError:
            pytest.fail(f"it ended, and showed {self.unread}")

    def read_until(self, text):
        while text.encode() not in self.unread:
            self.read_more()
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()
