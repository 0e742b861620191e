"""Point series, small boxes and a whole NetCDF file, from a made-up 10-day run at paper size."""

import os
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

from measure import HERE, HUGE_PAGES, PAPER_LEVELS, PROGRAM, ROOT, Cost, Row, run, timed
from oceancast.archive import Archive
from oceancast.export import write_bundle
from oceancast.networks import build_network
from oceancast.recipe import read_recipe
from oceanlight_paper import FIELDS
from relief import sea_floor
from serving import Client, listening, serving

PLACES = 20_000
LOAD = ("--threads", 1, "--connections", 8, "--duration", "10s")
LATITUDE, LONGITUDE = np.arange(681) / 4 - 80, np.arange(1440) / 4 - 180
PEER = (*HUGE_PAGES, ROOT / "target/oracles/xpublish/bin/python", HERE / "queries_xarray.py")
OURS = "/edr/collections/made-up"
# The cheapest network that gives ten different days.
RECIPE = """
name = "made-up"
description = "Untrained extrapolation"
data = "made up"
network = { kind = "extrapolation", rollout = "stepwise", horizon = 10, history = 2 }
training = { steps = 1, batch = 1, learning_rate = 1 }
"""


def write_model(folder: Path) -> None:
    """With two days of noise that is as smooth as eddies are, so that it compresses as real fields do."""
    coordinates = {
        "time": np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"),
        "depth": ("depth", PAPER_LEVELS, {"units": "m"}),
        "latitude": ("latitude", LATITUDE, {"units": "degrees_north"}),
        "longitude": ("longitude", LONGITUDE, {"units": "degrees_east"}),
    }
    states, random = xr.Dataset(coords=coordinates), np.random.default_rng(0)
    sea = sea_floor(LATITUDE, LONGITUDE) > np.array(PAPER_LEVELS)[:, None, None]
    for name, (mean, spread, units) in FIELDS.items():
        own = sea[0] if name == "zos" else sea
        noise = gaussian_filter(random.standard_normal((2, *own.shape), np.float32), 3, axes=(-2, -1))
        noise[1] = noise[0] + 0.1 * noise[1]
        dimensions = [axis for axis in coordinates if axis != "depth" or name != "zos"]
        states[name] = (dimensions, np.where(own, mean + 5 * spread * noise, np.nan), {"units": units})
    states.to_netcdf(folder / "states.nc")
    run(PROGRAM, "prepare", folder / "states.nc", "--train-until", "2020-01-02", "--output", folder / "archive.zarr")
    (folder / "recipe.toml").write_text(RECIPE)
    recipe = read_recipe(folder / "recipe.toml")
    write_bundle(recipe, build_network(recipe, Archive(folder / "archive.zarr").domain, None), None, folder / "bundle")


def random_queries() -> dict[str, list[str]]:
    """Temperature over all ten leads, at a random level and a random place at sea."""
    random = np.random.default_rng(1)
    rows, columns = np.nonzero(sea_floor(LATITUDE, LONGITUDE)[:-8, :-8] > PAPER_LEVELS[0])
    cells = random.integers(len(rows), size=PLACES)
    places = list(
        zip(LONGITUDE[columns[cells]], LATITUDE[rows[cells]], random.choice(PAPER_LEVELS, PLACES), strict=True)
    )

    def query(kind: str, depth: float, **place: str) -> str:
        return f"/{kind}?" + urlencode(place | {"z": depth, "parameter-name": "thetao"}, quote_via=quote)

    return {
        "point series": [query("position", z, coords=f"POINT({x + 0.05} {y + 0.05})") for x, y, z in places],
        "2° boxes": [query("cube", z, bbox=f"{x},{y},{x + 2},{y + 2}") for x, y, z in places],
    }


def under_load(client: Client, prefix: str, queries: list[str], folder: Path) -> tuple[Cost, float]:
    """The seconds between answers, and the 99th percentile of latency, after as long a warming up."""
    (folder / "paths").write_text("\n".join(prefix + query for query in queries))
    command = ("wrk", *LOAD, "--script", HERE / "paths.lua", client.base_url, "--", folder / "paths")
    run(*command)
    seconds, p99, failures = map(float, run(*command).output.splitlines()[-1].split())
    if failures:
        raise RuntimeError(f"{failures} requests for {prefix} failed")
    return client.cost(seconds), p99


def answers(client: Client, prefix: str, queries: list[str]) -> np.ndarray:
    ranges = (client.get(prefix + query).raise_for_status().json()["ranges"] for query in queries[:50])
    return np.sort([np.array(own["thetao"]["values"], "f4") for own in ranges])


def benchmark(folder: Path) -> list[Row]:
    write_model(folder)
    model, kinds = ("--models", folder / "bundle", "--allow-untrained"), random_queries()
    with serving(folder, *model) as client:
        route = client.start_run({"model": "made-up", "input": folder / "states.nc"})
    with serving(folder, *model) as client:
        os.sync()
        ours = client.cost(timed(lambda: client.download(f"{route}/fields", folder / "ours.nc")).seconds)
    store = folder / f"server/runs/{Path(route).name}/fields.zarr"
    os.sync()
    theirs = run(*PEER, "netcdf", store, folder / "theirs.nc").as_printed()
    sizes = [(folder / name).stat().st_size / 1e9 for name in ("ours.nc", "theirs.nc")]
    rows = [Row("a whole run as NetCDF, HTTP", ours, "xarray", theirs, 2, "{:.2f} GB against {:.2f}".format(*sizes))]
    os.sync()

    with listening(*PEER, "serve", store, probe="/edr/") as client:
        peer = {
            kind: (under_load(client, "/edr", own, folder), answers(client, "/edr", own)) for kind, own in kinds.items()
        }
    for state, megabytes in {"cold": 0, "warm": 2048}.items():
        with serving(folder, *model, "--cache", megabytes) as client:
            for kind, queries in kinds.items():
                (theirs, their_p99), expected = peer[kind]
                np.testing.assert_array_equal(answers(client, OURS, queries), expected)
                ours, p99 = under_load(client, OURS, queries, folder)
                remark = f"p99 {1e3 * p99:.1f} ms against {1e3 * their_p99:.0f}"
                rows.append(Row(f"{kind}, {state}", ours, "xpublish-edr", theirs, 10, remark))
    return rows
