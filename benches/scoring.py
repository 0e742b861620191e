"""Eddies on a real global map, and scores of a made-up 10-day forecast at paper size against fields and points."""

import io
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from measure import HUGE_PAGES, PAPER_LEVELS, PROGRAM, ROOT, Finished, Row, run
from oceanlight_paper import FIELDS
from relief import sea_floor
from serving import serving

REPEATS = 3
OBSERVATIONS = 1_000_000
DAYS = pd.date_range("2020-01-02", periods=10)
# The command line's flags for files, and the fields that name the same files to a server.
NAMED = {"": "input", "--reference": "reference-input"}


def write_fields(path: Path, seed: int) -> None:
    latitude, longitude = np.arange(681) / 4 - 80, np.arange(1440) / 4 - 180
    floor = sea_floor(latitude, longitude)
    coordinates = {
        "time": DAYS,
        "depth": ("depth", PAPER_LEVELS, {"units": "m", "positive": "down"}),
        "latitude": ("latitude", latitude, {"units": "degrees_north"}),
        "longitude": ("longitude", longitude, {"units": "degrees_east"}),
    }
    xr.Dataset(coords=coordinates).to_netcdf(path)
    land = np.where(floor > np.array(PAPER_LEVELS)[:, None, None], 0, np.nan).astype("f4")
    random = np.random.default_rng(seed)
    for name, (mean, spread, units) in FIELDS.items():
        own = land[0] if name == "zos" else land
        values = mean + spread * (2 * random.random((len(DAYS), *own.shape), np.float32) - 1) + own
        dimensions = [axis for axis in coordinates if axis != "depth" or name != "zos"]
        attributes = {"units": units, "standard_name": "sea_water_potential_temperature"}
        field = (dimensions, values, attributes if name == "thetao" else {"units": units})
        xr.Dataset({name: field}).to_netcdf(path, mode="a")


def write_points(path: Path) -> None:
    random = np.random.default_rng(2)
    ranges = {"latitude": (-70, 70), "longitude": (-179, 179), "depth": (1, 599), "thetao": (9, 15)}
    columns = {name: random.uniform(*ends, OBSERVATIONS) for name, ends in ranges.items()}
    pd.DataFrame(columns | {"time": random.choice(DAYS, OBSERVATIONS)}).to_parquet(path)


def ours(folder: Path, command: str, route: str, arguments: dict[str, object]) -> tuple[Finished, float]:
    """The best of the command's runs, whose table is `ours.csv`, and the seconds of the route's."""
    flags = [part for pair in arguments.items() for part in pair if part]
    runs = [run(PROGRAM, command, *flags, "--output", folder / "ours.csv") for _ in range(REPEATS)]
    form = {NAMED.get(flag, flag[2:]): (None, str(value)) for flag, value in arguments.items()}
    seconds = []
    with serving(folder) as client:
        for _ in range(REPEATS):
            began = time.perf_counter()
            client.post(route, files=form | {"format": (None, "csv")}).raise_for_status()
            seconds.append(time.perf_counter() - began)
    return min(runs, key=lambda one: one.seconds), min(seconds)


def peer(*command: object) -> tuple[float, float, str]:
    """The seconds that it prints last, which leave out its imports; its memory; and the rest of its output."""
    finished = run(*HUGE_PAGES, *command)
    *table, seconds = finished.output.splitlines()
    return float(seconds), finished.peak_gigabytes, "\n".join(table)


def oracle(name: str) -> tuple[Path, Path]:
    return ROOT / f"target/oracles/{name}/bin/python", ROOT / f"tests/oracles/{name}.py"


def rows(job: str, own: tuple[Finished, float], name: str, theirs: tuple[float, float, str], aim: float) -> list[Row]:
    (command, route), (seconds, memory, _) = own, theirs
    remark = f"our peak {command.peak_gigabytes:.2f} GB, its {memory:.1f} GB"
    return [Row(job, command.seconds, name, seconds, aim, remark), Row(f"{job}, HTTP", route, name, seconds, aim)]


def eddies(folder: Path) -> list[Row]:
    theirs = peer(*oracle("eddy_tracker"), folder)
    own = ours(folder, "eddies", "/v1/eddies", {"": folder / "map.nc"})
    return rows("eddies on a global map", own, "py-eddy-tracker", theirs, 20)


def scores(folder: Path) -> list[Row]:
    forecast, analysis, points = (folder / name for name in ("forecast.nc", "analysis.nc", "points.parquet"))
    # In a process of its own, whose memory the ones that are timed do not inherit.
    run(sys.executable, __file__, forecast, analysis, points)
    os.sync()

    def verify(reference: Path) -> tuple[Finished, float]:
        arguments: dict[str, object] = {"": forecast, "--start": "2020-01-01", "--reference": reference}
        return ours(folder, "verify", "/v1/verifications", arguments)

    def report_difference(theirs: "pd.Series[float]") -> None:
        table = pd.read_csv(folder / "ours.csv").query("region == 'global' and metric == 'rmse' and season.isna()")
        print(f"the RMSEs differ by {np.max(abs(np.sort(table.value) / np.sort(theirs) - 1)):.0e}")

    own, theirs = (
        verify(analysis),
        peer(sys.executable, Path(__file__).with_name("scoring_xarray.py"), forecast, analysis),
    )
    report_difference(pd.read_csv(io.StringIO(theirs[2])).rmse)
    gridded = rows("gridded scores, paper size", own, "xskillscore", theirs, 5)

    own, theirs = verify(points), peer(*oracle("ocean_bench"), "points", forecast, points)
    report_difference(pd.read_csv(io.StringIO(theirs[2])).rmsd)
    return gridded + rows("a million observations", own, "OceanBench", theirs, 10)


if __name__ == "__main__":
    write_fields(Path(sys.argv[1]), 0)
    write_fields(Path(sys.argv[2]), 1)
    write_points(Path(sys.argv[3]))
