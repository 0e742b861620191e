"""CRPS and ranks of a made-up ensemble: 20 members of SST for 10 days at 0.25°."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from measure import HERE, ROOT, Row
from relief import sea_floor
from scoring import DAYS, ours, peer, rows

MEMBERS = 20


def write_members(forecast: Path, analysis: Path) -> None:
    coordinates = {"time": DAYS, "latitude": np.arange(681) / 4 - 80, "longitude": np.arange(1440) / 4 - 180}
    land = np.where(sea_floor(np.array(coordinates["latitude"]), np.array(coordinates["longitude"])) > 0, 0, np.nan)
    values = np.random.default_rng(0).standard_normal((MEMBERS + 1, len(DAYS), *land.shape), np.float32)
    values += (15 + land).astype("f4")
    fields = xr.Dataset({"tos": (("member", *coordinates), values, {"units": "degC"})}, coordinates)
    fields.isel(member=slice(MEMBERS)).to_netcdf(forecast)
    fields.isel(member=MEMBERS).to_netcdf(analysis)


def benchmark(folder: Path) -> list[Row]:
    files = folder / "members.nc", folder / "analysis.nc"
    write_members(*files)
    os.sync()
    own = ours(folder, "verify", "/v1/verifications", {"": files[0], "--start": "2020-01-01", "--reference": files[1]})
    python, script = ROOT / "target/oracles/xskillscore/bin/python", HERE / "ensemble_xarray.py"
    theirs = peer(python, script, *files)
    crps = pd.read_csv(folder / "ours.csv").query("region == 'global' and metric == 'crps' and season.isna()").value
    print(f"the CRPS differs by {np.max(abs(crps.to_numpy() / pd.read_csv(io.StringIO(theirs.output)).crps - 1)):.0e}")
    return rows("ensemble scores", own, "xskillscore", theirs, 2)
