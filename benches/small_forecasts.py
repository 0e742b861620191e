"""Ten days of `oceanlight-med`'s network, untrained, from an upload to a NetCDF file. No two inputs are alike."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import xarray as xr

from agreement import agreement
from measure import HERE, PROGRAM, PYTHON, ROOT, Cost, Row, run
from oceancast.recipe import read_recipe
from script_networks import compressed
from serving import Client, listening, serving
from untrained import write_oceanlight

SAMPLE = ROOT / "models/oceancast/bundles/oceanlight-med/sample.nc"
PEERS = {"plain": "FastAPI, plain export", "folded": "FastAPI, our graphs"}
# Each forecast is on a new connection, so that the kernel shares them between the peer's processes.
ONCE = {"Connection": "close"}
CLIENTS, WARMING, REQUESTS = 8, 24, 200


def write_model(folder: Path) -> None:
    run(PROGRAM, "prepare", SAMPLE, "--train-until", "2005-06-20", "--output", folder / "archive.zarr")
    run(PROGRAM, "mesh", SAMPLE, "--resolution", 0.5, "--percentile", 60, "--output", folder / "mesh.nc")
    write_oceanlight(read_recipe(ROOT / "models/recipes/oceanlight-med.toml"), folder)


def sample_on_coast(bundle: Path) -> xr.Dataset:
    """On the model's own coast, which a peer would not fit it to."""
    heights = xr.load_dataset(SAMPLE).adt
    fitted = np.where(xr.load_dataset(bundle / "static.nc").wet, heights.fillna(heights.mean()), np.nan)
    return xr.Dataset({"zos": (heights.dims, fitted.astype("f4"), {"units": "m"})}, heights.coords)


def distinct_inputs(folder: Path) -> list[bytes]:
    days, random = sample_on_coast(folder / "bundle").isel(time=slice(8)), np.random.default_rng(0)
    noises = (random.normal(0, 1e-3, days.zos.shape).astype("f4") for _ in range(WARMING + REQUESTS))
    return [
        bytes(compressed(days.copy(data={"zos": days.zos + noise})).to_netcdf(engine="netcdf4")) for noise in noises
    ]


def cost_of_each(
    client: Client, forecast: Callable[[bytes], httpx.Response], inputs: list[bytes]
) -> tuple[Cost, bytes]:
    """With the last forecast's fields."""
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(forecast, inputs[:WARMING]))
        began = time.perf_counter()
        *_, last = clients.map(lambda file: forecast(file).raise_for_status(), inputs[WARMING:])
    return client.cost((time.perf_counter() - began) / REQUESTS), last.content


def against_peer(kind: str, folder: Path, inputs: list[bytes]) -> tuple[Cost, bytes]:
    command = (*PYTHON, HERE / "script_server.py", kind, folder / "bundle")
    with listening(*command, probe="/docs") as peer:
        return cost_of_each(peer, lambda file: peer.post("/forecast", files={"file": file}, headers=ONCE), inputs)


def benchmark(folder: Path) -> list[Row]:
    write_model(folder)
    inputs, rows = distinct_inputs(folder), []
    model = ("--models", folder / "bundle", "--allow-untrained")
    with serving(folder, *model, "--workers", len(os.sched_getaffinity(0))) as client:

        def forecast(file: bytes) -> httpx.Response:
            form = {"model": (None, b"oceanlight-med"), "file": ("state.nc", file)}
            accepted = client.post("/v1/forecasts", files=form, headers={"Prefer": "wait=60"})
            return client.get(f"{accepted.headers['location']}/fields", headers=ONCE)

        ours, fields = cost_of_each(client, forecast, inputs)
    for kind, peer in PEERS.items():
        theirs, expected = against_peer(kind, folder, inputs)
        remark = agreement(fields, expected)
        rows.append(Row("small forecasts, eight clients", ours, peer, theirs, 2, remark))
    return rows
