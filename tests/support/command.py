"""Runs the installed `fcwatch` command, and ends whatever it started."""

import contextlib
import os
import re
import signal
import subprocess
import sysconfig
from pathlib import Path

from tests.support.waiting import TIMEOUT, wait_until

FCWATCH = Path(sysconfig.get_path("scripts")) / "fcwatch"


class Process(subprocess.Popen):
    """A command whose output goes to files, so that it never blocks on a full pipe."""

    def __init__(self, arguments, stem, **options):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            super().__init__(
                arguments, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True, **options
            )

    @property
    def out(self):
        return self._out.read_text(errors="replace")

    @property
    def err(self):
        return self._err.read_text(errors="replace")

    def wait_for(self, pattern, timeout=TIMEOUT):
        """The match of a regular expression in stdout or stderr. Fails at once if the command has ended."""

        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.out) or re.search(pattern, self.err)
            assert match or not ended, f"exit {self.returncode} without {pattern!r}:\n{self.out}{self.err}"
            return match

        return wait_until(found, timeout, lambda: f"{pattern!r} in:\n{self.out}{self.err}")

    def stop(self, how=signal.SIGTERM):
        """Signal the command and return its exit code."""
        self.send_signal(how)
        return self.wait(TIMEOUT)

    def kill_group(self):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait(TIMEOUT)


class Commands:
    """Commands run in `folder`, which also takes the state that they would keep in the user's home."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._processes = []

    def spawn(self, *arguments, env=None, cwd=None):
        output = self.folder / ".output"
        output.mkdir(parents=True, exist_ok=True)
        process = Process(
            [FCWATCH, *map(str, arguments)],
            output / str(len(self._processes)),
            cwd=cwd or self.folder,
            env={**os.environ, "XDG_STATE_HOME": str(self.folder / ".state"), **(env or {})},
        )
        self._processes.append(process)
        return process

    def run(self, *arguments, code=0, timeout=3 * TIMEOUT, **options):
        """Run to the end and check the exit code, unless `code` is None."""
        process = self.spawn(*arguments, **options)
        process.wait(timeout)
        assert code in (None, process.returncode), f"exit {process.returncode}, not {code}:\n{process.err}"
        return subprocess.CompletedProcess(process.args, process.returncode, process.out, process.err)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill_group()
