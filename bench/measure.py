"""What one process costs."""

import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def wait_for(process: subprocess.Popen[bytes], began: float) -> Usage:
    """Waits for a process that began at `began`, which must succeed."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss / 1024)


def run(command: list[str], folder: Path) -> Usage:
    began = time.monotonic()
    quiet = subprocess.DEVNULL
    return wait_for(subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet), began)


@cache
def launcher() -> ProcessPoolExecutor:
    """A child's peak memory reads as no less than its parent's, so a small parent starts them."""
    return ProcessPoolExecutor(1, mp_context=get_context("spawn"))


def measure(command: list[str], folder: Path) -> Usage:
    """Runs a command in `folder`."""
    return launcher().submit(run, command, folder).result()
