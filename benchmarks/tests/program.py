"""Runs the program under test, which CTest names in LATHE_PROGRAM."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BACKEND = os.environ.get("LATHE_BACKEND") or "cpu"
LAYOUTS = ("nhwc",) if os.environ.get("LATHE_MODEL_NCHW") == "0" else ("nhwc", "nchw")
EMULATOR = [shutil.which(word) or word for word in os.environ.get("LATHE_EMULATOR", "").split()]  # A test changes PATH.


def command(*arguments: object) -> list[str]:
    return [*EMULATOR, os.environ["LATHE_PROGRAM"], *map(str, arguments)]


class ProgramTest(unittest.TestCase):
    def write(self, name: str, content: bytes) -> Path:
        """A file that lasts until the test ends."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        path = Path(folder.name, name)
        path.write_bytes(content)
        return path

    def launch(self, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", errors="replace", check=False)
        self.assertEqual(done.returncode, status, f"{done.args}\n{done.stdout}\n{done.stderr}")
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error")  # They exit with 1, as a mismatch does.
        return done

    def assert_refused(self, cause: str, *arguments: object) -> None:
        with self.subTest(cause=cause):
            done = self.launch(*arguments, status=2)
            self.assertIn(cause, done.stderr)
            self.assertEqual(done.stdout, "")
