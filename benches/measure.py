"""What the benchmarks share: places, timing and the rows of the table."""

import math
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent
DATA = ROOT / "target/data"
PROGRAM = Path(sysconfig.get_path("scripts"), "oceancast")
# Where the networks run, ours and the peers'.
PROVIDER = os.environ.setdefault("OCEANCAST_PROVIDER", "cpu")
# Our allocator asks for huge pages, so the peers' do too. Python may also keep what it has compiled.
HUGE_PAGES = (
    "env",
    "--unset=PYTHONDONTWRITEBYTECODE",
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
    "THP_MEM_ALLOC_ENABLE=1",
)
PYTHON = (*HUGE_PAGES, sys.executable)

PAPER_GRID = "-180,179.75,-80,90,0.25"
PAPER_LEVELS = [
    *(0.494, 2.646, 5.078, 7.930, 11.405, 15.810, 21.599, 29.445, 40.344, 55.764, 77.854, 92.326),
    *(109.729, 130.666, 155.851, 186.126, 222.475, 266.040, 318.127, 380.213, 453.938, 541.089, 643.567),
]


@dataclass(frozen=True)
class Cost:
    seconds: float
    # The host's memory, summed over the processes.
    peak_gigabytes: float = math.nan
    output: str = ""
    log: str = ""

    def taking(self, seconds: float) -> "Cost":
        return replace(self, seconds=float(seconds))

    def as_printed(self) -> "Cost":
        """With the seconds that the program printed last, which leave out its start."""
        *output, seconds = self.output.splitlines()
        return replace(self, seconds=float(seconds), output="\n".join(output))


@dataclass
class Row:
    job: str
    ours: Cost
    peer: str
    theirs: Cost
    # The least that their seconds over ours should be.
    target: float = 2
    remark: str = ""


def run(*command: object) -> Cost:
    # Under GNU time, for a child of our own would start with our peak as its own.
    with tempfile.NamedTemporaryFile("r") as peak:
        parts, began = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)], time.perf_counter()
        ended = subprocess.run(parts, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if ended.returncode:
            raise RuntimeError(f"{command} ended with {ended.returncode}: {ended.stderr}")
        return Cost(seconds, int(peak.read()) * 1024 / 1e9, ended.stdout, ended.stderr)


def best_of(repeats: int, measure: Callable[[], Cost]) -> Cost:
    return min((measure() for _ in range(repeats)), key=lambda cost: cost.seconds)


def timed(work: Callable[[], object]) -> Cost:
    began = time.perf_counter()
    work()
    return Cost(time.perf_counter() - began)
