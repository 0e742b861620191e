"""OceanMoE at paper size, with untrained weights and a made-up state on the real land mask."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from agreement import in_parity
from measure import HERE, PROGRAM, PYTHON, Cost, Row, run
from relief import sea_floor
from untrained import made_up, write_start
from whole_runs import WholeRun, by_command, by_script, whole_rows, write_first_step

JOB, TARGET = "OceanMoE block", 1.6
BLOCK, BLOCKS = 6, 5
LEVELS = [10, 15, 30, 50, 75, 100, 125, 150, 200, 250, 300, 400, 500, 600, 800, 1000]
# Variables, and their mean, spread and units.
FIELDS = {
    "thetao tos tob": (12, 1, "degC"),
    "so sos sob": (35, 0.2, "1e-3"),
    "uo vo wo": (0, 0.05, "m/s"),
    "zos": (0, 0.1, "m"),
    "mlotst": (80, 5, "m"),
    "hfds rsntds": (150, 10, "W m-2"),
    "wfo": (0, 1e-5, "kg m-2 s-1"),
    "tauu tauv": (0, 0.05, "N m-2"),
}


def write_inputs(folder: Path) -> None:
    grid = {"latitude": np.arange(-63.5, 64), "longitude": np.arange(0.5, 360)}
    fields = {name: own for names, own in FIELDS.items() for name in names.split()}
    times = pd.date_range("2000-01", periods=24, freq="MS")
    states = made_up(xr.DataArray(sea_floor(*grid.values()) > 0, grid), times, LEVELS, fields)
    states.to_netcdf(folder / "states.nc")
    write_start(states.isel(time=[0]).drop_vars(["tauu", "tauv"]), folder)
    period = ("--cadence", "monthly", "--train-until", "2001-12")
    run(PROGRAM, "prepare", folder / "states.nc", *period, "--output", folder / "archive.zarr")


def median_block(own: WholeRun) -> Cost:
    """Without the last, which starts no other and so may skip more."""
    return own.cost.taking(np.median(own.seconds.reshape(-1, BLOCK).sum(1)[:-1]))


def skipping_rows(folder: Path, everything: Cost) -> list[Row]:
    months = BLOCK * BLOCKS
    sixths = ",".join(map(str, range(BLOCK, months + 1, BLOCK)))
    surface = median_block(by_command(folder, "--steps", months, "--variables", "tos"))
    sparse = median_block(by_command(folder, "--steps", months, "--leads", sixths, "--routing", folder / "routing"))
    active = pd.read_csv(folder / "routing/allocations.csv").query("target == 'all'").active_experts.round(2).tolist()
    return [
        Row(f"{JOB}, SST only", surface, "ours, everything", everything, 1.3),
        Row(f"{JOB}, one month in six", sparse, "ours, everything", everything, 5, f"{active} experts a token"),
    ]


def benchmark(folder: Path) -> list[Row]:
    """Our median block in a whole run against each peer's best."""
    helper = (*PYTHON, HERE / "oceanmoe_peers.py", folder)
    write_inputs(folder)
    run(*helper, "export")
    write_first_step(folder)
    script, ours = by_script(folder, "months"), by_command(folder)
    block = median_block(ours)
    skipping, rows = skipping_rows(folder, block), []
    rows.append(Row(JOB, block, "plain export", script.cost.taking(script.seconds.min()), TARGET))
    for peer in ("PyTorch eager", "torch.compile"):
        cost, remark = in_parity(run(*helper, peer))
        rows.append(Row(JOB, block, peer, cost, TARGET, remark))
    return rows + skipping + whole_rows("OceanMoE, 60 months", folder, ours, script)
