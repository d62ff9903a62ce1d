"""The C++ program that runs the model. main.cpp describes what it is asked."""

import json
import subprocess
from pathlib import Path

from checkpoint import ChatError, Json

BITS = {"f16": 16, "q8": 8, "q4": 4}
BUILD = Path(__file__).resolve().parents[2] / "build" / "release"


def build(backend: str) -> Path:
    done = subprocess.run(["cmake", "--build", BUILD, "--target", f"chat-{backend}"], capture_output=True, text=True)
    if done.returncode != 0:
        raise ChatError(f"cannot build chat-{backend}:\n{done.stdout}{done.stderr}")
    return BUILD / "bin" / f"chat-{backend}"


class Engine:
    def __init__(self, program: Path, description: Json, weights: str, threads: int = 1) -> None:
        self.sizes: Json = description["sizes"]
        self.cached: list[int] = []
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        self.send(description | {"bits": BITS[weights], "threads": threads})

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def send(self, request: Json) -> None:
        self.requests.write(json.dumps(request).encode() + b"\n")
        self.requests.flush()

    def ask(self, request: Json) -> str:
        self.send(request)
        if not (reply := self.replies.readline()):
            raise ChatError(f"the model's program ended with the status {self.process.wait()}")
        return reply.decode().strip()

    def next_token(self, text: list[int], **more: bool) -> int:
        """The likeliest one. Only what is not in the cache yet is fed."""
        if len(text) > self.sizes["context"]:
            raise ChatError(f"the text has {len(text)} tokens, and the context holds {self.sizes['context']}")
        kept = 0
        while kept < min(len(self.cached), len(text) - 1) and self.cached[kept] == text[kept]:
            kept += 1
        self.cached = list(text)
        return int(self.ask({"keep": kept, "feed": text[kept:], **more}))

    def logits(self, text: list[int]) -> bytes:
        self.next_token(text, logits=True)
        return self.replies.read(4 * self.sizes["vocabulary"])
