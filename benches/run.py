"""Runs the named benchmarks, or all, prints their table and writes `target/bench.csv`."""

import csv
import sys
import tempfile
from pathlib import Path

import ensemble_scores
import glo12_reading
import oceanlight_paper
import oceanmoe_paper
import queries
import scoring
import small_forecasts
from measure import ROOT

JOBS = {
    "oceanlight": oceanlight_paper.benchmark,
    "oceanmoe": oceanmoe_paper.benchmark,
    "reading": glo12_reading.benchmark,
    "eddies": scoring.eddies,
    "scores": scoring.scores,
    "ensembles": ensemble_scores.benchmark,
    "small": small_forecasts.benchmark,
    "queries": queries.benchmark,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(JOBS):
        sys.exit(f"unknown jobs {sorted(unknown)}; the jobs are {', '.join(JOBS)}")
    rows = []
    for name in names or JOBS:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            rows += JOBS[name](Path(scratch))

    print(f"\n{'job':34} {'seconds':>8}  {'peer':18} {'seconds':>8} {'ratio':>6} {'target':>6}")
    for row in rows:
        ours, theirs = f"{row.job:34} {row.seconds:8.4g}", f"{row.peer:18} {row.peer_seconds:8.4g}"
        print(f"{ours}  {theirs} {row.peer_seconds / row.seconds:6.2f} {row.target:6.1f}  {row.remark}")
    with (ROOT / "target/bench.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["job", "seconds", "peer", "peer_seconds", "target"], extrasaction="ignore")
        table.writeheader()
        table.writerows(vars(row) for row in rows)


if __name__ == "__main__":
    main(sys.argv[1:])
