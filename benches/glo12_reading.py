"""A day of GLO12, from four compressed files to OceanLight's paper grid."""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import xarray as xr

from glo12_files import FILES, LEVELS
from measure import HERE, HUGE_PAGES, PAPER_GRID, PAPER_LEVELS, PROGRAM, PYTHON, Cost, Row, best_of, run

REPEATS = 3
# With its default cache, cdo decodes each chunk again for every level.
CDO = ("CDI_CHUNK_CACHE=600000000", "cdo", "-s", "-L", "--single")
VARIABLES = [(file, name) for file in FILES for name in FILES[file]]


def ours(folder: Path) -> Cost:
    shutil.rmtree(folder / "day.zarr", ignore_errors=True)
    selection = ("--grid", PAPER_GRID, "--levels", ",".join(map(str, PAPER_LEVELS)), "--train-until", "2026-01-01")
    return run(
        PROGRAM, "prepare", *selection, "--output", folder / "day.zarr", *(folder / f"{file}.nc" for file in FILES)
    )


def cdo(folder: Path) -> Cost:
    """A process to a core, each with box means, which need no weights."""
    levels = ",".join(str(LEVELS.index(level) + 1) for level in PAPER_LEVELS)

    def regrid(file: str, name: str) -> Cost:
        chosen = f"-select,name={name}" + ("" if name == "zos" else f",levidx={levels}")
        return run(*HUGE_PAGES, *CDO, "-gridboxmean,3,3", chosen, folder / f"{file}.nc", folder / f"cdo_{name}.nc")

    began = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        peak = max(cost.peak_gigabytes for cost in pool.map(regrid, *zip(*VARIABLES, strict=True)))
    return Cost(time.perf_counter() - began, peak)


def difference(folder: Path) -> float:
    """From xarray's result, as a share of the spread. Its boxes are not weighted by area."""
    mine = xr.open_zarr(folder / "day.zarr", consolidated=False).thetao[0, 0, :, 1:-1, 1:].values
    return float(np.nanmax(abs(mine - xr.load_dataset(folder / "xarray_thetao.nc").thetao[0].values)) / np.nanstd(mine))


def benchmark(folder: Path) -> list[Row]:
    run(sys.executable, HERE / "glo12_files.py", folder)
    os.sync()
    print(f"the files hold {sum((folder / f'{file}.nc').stat().st_size for file in FILES) / 1e9:.2f} GB")
    own, theirs = (
        best_of(REPEATS, lambda: ours(folder)),
        best_of(REPEATS, lambda: run(*PYTHON, HERE / "glo12_xarray.py", folder)),
    )
    job = "a day of GLO12 onto the paper's grid"
    return [
        Row(job, own, "xarray", theirs, 3, f"differ by {difference(folder):.0e}"),
        Row(job, own, "cdo", cdo(folder), 3),
    ]
