"""Our commands as a Python script. Usage: script.py TASK NETWORK BUNDLE INPUT OUTPUT REPEATS

It prints the seconds of each call of the network, and then those of the task's quickest run.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from script_networks import NETWORKS, Network, compressed

MEMBERS = 20


def forecast(network: Network, file: Path, output: Path) -> None:
    compressed(network.forecast(network.read(file))).to_netcdf(output)


def ensemble(network: Network, file: Path, output: Path) -> None:
    """Smooth noise goes onto each member's history and onto each lead, as ours does."""
    from scipy.ndimage import gaussian_filter

    def roughened(field: xr.DataArray) -> xr.DataArray:
        noise = gaussian_filter(random.standard_normal(field.shape, np.float32), 3, axes=(-2, -1))
        return field.copy(data=field.values + 0.01 * noise)

    fields, random = network.read(file).isel(time=slice(-network.manifest["history"], None)), np.random.default_rng(0)
    members = [network.forecast(fields.map(roughened)).map(roughened) for _ in range(MEMBERS)]
    compressed(xr.concat(members, "realization")).to_netcdf(output)


def scores(forecasts: dict[str, xr.Dataset], truth: xr.Dataset) -> pd.DataFrame:
    """Of the whole domain alone."""
    area, tables = np.cos(np.radians(truth.latitude)), {}
    for name, own in forecasts.items():
        errors = own.assign_coords(lead=("time", 1 + np.arange(own.sizes["time"]))) - truth
        tables[name, "bias"] = errors.weighted(area).mean(["latitude", "longitude"]).to_dataframe()
        tables[name, "rmse"] = ((errors**2).weighted(area).mean(["latitude", "longitude"]) ** 0.5).to_dataframe()
    return pd.concat(tables, names=["model", "metric"])


def hindcast(network: Network, file: Path, output: Path) -> None:
    """From every date that has a history before it and a day after it, beside persistence."""
    archive, tables = network.read(file), []
    for end in range(network.manifest["history"], archive.sizes["time"]):
        made = network.forecast(archive.isel(time=slice(end)))
        persistence = archive.isel(time=end - 1, drop=True).expand_dims(time=made.time.values)
        tables.append(scores({"model": made, "persistence": persistence}, archive))
    pd.concat(tables).to_csv(output)


def verify(_: Network, file: Path, output: Path) -> None:
    scores({"model": xr.load_dataset(file.with_name("forecast.nc"))}, xr.load_dataset(file)).to_csv(output)


def table(_: Network, file: Path, output: Path) -> None:
    xr.load_dataset(file).drop_vars(["forecast_reference_time", "forecast_period"]).to_dataframe().to_parquet(output)


def quantile(_: Network, file: Path, output: Path) -> None:
    compressed(xr.load_dataset(file)[["zos"]].quantile(0.9, "realization", skipna=False)).to_netcdf(output)


def main(task: str, kind: str, bundle: str, file: str, output: str, repeats: str) -> None:
    network, seconds = NETWORKS[kind](Path(bundle)), []
    predict = network.predict

    def timed_prediction(history: np.ndarray, month: int) -> np.ndarray:
        began = time.perf_counter()
        leads = predict(history, month)
        print(time.perf_counter() - began)
        return leads

    network.predict = timed_prediction  # type: ignore[method-assign]
    tasks = {own.__name__: own for own in (forecast, ensemble, hindcast, verify, table, quantile)}
    for _ in range(int(repeats)):
        began = time.perf_counter()
        tasks[task](network, Path(file), Path(output))
        seconds.append(time.perf_counter() - began)
    print(min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
