"""Runs the named benchmarks, or all, prints their table and writes `target/bench.csv`."""

import csv
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import ensemble_scores
import everyday
import glo12_reading
import oceanlight_paper
import oceanmoe_paper
import queries
import scoring
import small_forecasts
from measure import ROOT, Row

JOBS: dict[str, Callable[[Path], Iterable[Row]]] = {
    "oceanlight": oceanlight_paper.benchmark,
    "oceanmoe": oceanmoe_paper.benchmark,
    "everyday": everyday.benchmark,
    "small": small_forecasts.benchmark,
    "reading": glo12_reading.benchmark,
    "eddies": scoring.eddies,
    "scores": scoring.scores,
    "ensembles": ensemble_scores.benchmark,
    "queries": queries.benchmark,
}
COLUMNS = ["job", "seconds", "peer", "peer_seconds", "target", "gigabytes", "peer_gigabytes"]


def line(row: Row) -> str:
    ours, theirs = (f"{own.seconds:9.3g} {own.peak_gigabytes:5.2f}" for own in (row.ours, row.theirs))
    ratio = row.theirs.seconds / row.ours.seconds
    verdict = f"{ratio:7.2f} {row.target:6.1f} {'missed' * (ratio < row.target):6}"
    return f"{row.job:52} {ours}  {row.peer:21} {theirs} {verdict}  {row.remark}".replace(" nan", "    ").rstrip()


def main(names: list[str]) -> None:
    if unknown := set(names) - set(JOBS):
        sys.exit(f"unknown jobs {sorted(unknown)}; the jobs are {', '.join(JOBS)}")
    print(f"{'job':52} {'seconds':>9} {'GB':>5}  {'peer':21} {'seconds':>9} {'GB':>5} {'ratio':>7} {'target':>6}")
    with (ROOT / "target/bench.csv").open("w", newline="", buffering=1) as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for name in names or JOBS:
            with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
                for row in JOBS[name](Path(scratch)):
                    print(line(row), flush=True)
                    memory = (row.ours.peak_gigabytes, row.theirs.peak_gigabytes)
                    table.writerow([row.job, row.ours.seconds, row.peer, row.theirs.seconds, row.target, *memory])


if __name__ == "__main__":
    main(sys.argv[1:])
