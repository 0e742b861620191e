"""Eddies on a real global map, and scores of a made-up 10-day forecast at paper size against fields and points."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from measure import HERE, HUGE_PAGES, PAPER_LEVELS, PROGRAM, ROOT, Cost, Row, best_of, run, timed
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


def ours(folder: Path, command: str, route: str, arguments: dict[str, object]) -> tuple[Cost, Cost]:
    """The best of the command's runs, whose table is `ours.csv`, and of the route's."""
    flags = [part for pair in arguments.items() for part in pair if part]
    by_command = best_of(REPEATS, lambda: run(PROGRAM, command, *flags, "--output", folder / "ours.csv"))
    form = {NAMED.get(flag, flag[2:]): value for flag, value in arguments.items()} | {"format": "csv"}
    with serving(folder) as client:
        return by_command, client.cost(best_of(REPEATS, lambda: timed(lambda: client.post_form(route, form))).seconds)


def peer(*command: object) -> Cost:
    return run(*HUGE_PAGES, *command).as_printed()


def oracle(name: str) -> tuple[Path, Path]:
    return ROOT / f"target/oracles/{name}/bin/python", ROOT / f"tests/oracles/{name}.py"


def rows(job: str, own: tuple[Cost, Cost], name: str, theirs: Cost, aim: float) -> list[Row]:
    return [Row(f"{job}, {door}", cost, name, theirs, aim) for door, cost in zip(("command", "HTTP"), own, strict=True)]


def eddies(folder: Path) -> list[Row]:
    def on_map(place: str, aim: float, *name: str) -> list[Row]:
        theirs = peer(*oracle("eddy_tracker"), folder, *name)
        own = ours(folder, "eddies", "/v1/eddies", {"": folder / "map.nc"})
        return rows(f"eddies, {place}", own, "py-eddy-tracker", theirs, aim)

    return on_map("the globe", 20) + on_map("the Black Sea", 2, "dt_blacksea_allsat_phy_l4_20160707_20200801.nc")


def scores(folder: Path) -> list[Row]:
    forecast, analysis, points = (folder / name for name in ("forecast.nc", "analysis.nc", "points.parquet"))
    write_fields(forecast, 0)
    write_fields(analysis, 1)
    write_points(points)
    os.sync()

    def verify(reference: Path) -> tuple[Cost, Cost]:
        arguments: dict[str, object] = {"": forecast, "--start": "2020-01-01", "--reference": reference}
        return ours(folder, "verify", "/v1/verifications", arguments)

    def report_difference(theirs: "pd.Series[float]") -> None:
        table = pd.read_csv(folder / "ours.csv").query("region == 'global' and metric == 'rmse' and season.isna()")
        print(f"the RMSEs differ by {np.max(abs(np.sort(table.value) / np.sort(theirs) - 1)):.0e}")

    own, theirs = (
        verify(analysis),
        peer(sys.executable, HERE / "scoring_xarray.py", forecast, analysis),
    )
    report_difference(pd.read_csv(io.StringIO(theirs.output)).rmse)
    gridded = rows("gridded scores", own, "xskillscore", theirs, 5)

    own, theirs = verify(points), peer(*oracle("ocean_bench"), "points", forecast, points)
    report_difference(pd.read_csv(io.StringIO(theirs.output)).rmsd)
    return gridded + rows("a million observations", own, "OceanBench", theirs, 10)
