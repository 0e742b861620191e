"""OceanLight at paper size, with untrained weights and a made-up state on the real land mask."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from agreement import in_parity
from measure import DATA, HERE, PAPER_GRID, PAPER_LEVELS, PROGRAM, PROVIDER, PYTHON, Cost, Row, run
from untrained import made_up, write_start
from whole_runs import by_command, by_script, whole_rows, write_first_step

STEP = "OceanLight step"
TARGET = 2.3
FIELDS = {
    "thetao": (12, 3, "degC"),
    "so": (35, 0.5, "1e-3"),
    "uo": (0, 0.1, "m/s"),
    "vo": (0, 0.1, "m/s"),
    "zos": (0, 0.3, "m"),
}


def write_inputs(folder: Path) -> None:
    climatology, relief = DATA / "levitus_climatology.cdf", DATA / "etopo5.cdf"
    run(PROGRAM, "mesh", climatology, "--relief", relief, "--grid", PAPER_GRID, "--output", folder / "mesh.nc")
    sea = xr.load_dataset(folder / "mesh.nc").region >= 0
    states = made_up(sea, pd.date_range("2020-01-01", periods=2), PAPER_LEVELS, FIELDS)
    states.to_netcdf(folder / "states.nc")
    write_start(states.isel(time=[1]), folder)
    selection = ("--variables", ",".join(FIELDS), "--train-until", "2020-01-02")
    run(PROGRAM, "prepare", folder / "states.nc", *selection, "--output", folder / "archive.zarr")


def efficiency_rows(folder: Path, flops: float) -> list[Row]:
    """The better of two middle steps, with nothing stored meanwhile. The peak is measured before and after."""

    def step(*before: object) -> Cost:
        own = by_command(folder, "--steps", 4, "--leads", 4, "--variables", "zos", before=before)
        return own.cost.taking(own.seconds[1:-1].min())

    def peak() -> float:
        return float(run(*PYTHON, HERE / "matrix_peak.py").output)

    first, second, *_ = sorted(os.sched_getaffinity(0))
    before, alone, after = peak(), step(), peak()
    rate, remark = (before + after) / 2, f"{flops / alone.seconds / 1e9:.0f} GFLOP/s"
    two = alone if len(os.sched_getaffinity(0)) == 2 else step("taskset", "--cpu-list", f"{first},{second}")
    return [
        Row(f"{STEP}, alone", alone, "its matrix peak", Cost(flops / rate), 0.9, f"{remark} of {rate / 1e9:.0f}"),
        Row(f"{STEP}, two cores", two, "ours on one core", step("taskset", "--cpu-list", first), 1.8),
    ]


def benchmark(folder: Path) -> list[Row]:
    """Our median step in a whole run against each peer's best."""
    helper = (*PYTHON, HERE / "oceanlight_peers.py", folder)
    write_inputs(folder)
    flops = float(run(*helper, "export").output)
    write_first_step(folder)
    ours, script = by_command(folder), by_script(folder, "plain")
    step = ours.cost.taking(np.median(ours.seconds))
    rows = [Row(STEP, step, "plain export", script.cost.taking(script.seconds.min()), TARGET)]
    for peer in ("PyTorch eager", "torch.compile"):
        cost, remark = in_parity(run(*helper, peer))
        rows.append(Row(STEP, step, peer, cost, TARGET, remark))
    rows += efficiency_rows(folder, flops) if PROVIDER == "cpu" else []
    return rows + whole_rows("OceanLight, 10 days", folder, ours, script)
