"""Made-up states on the real land mask, and networks with random weights for them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

from oceancast.archive import Archive
from oceancast.export import write_bundle, write_graph
from oceancast.networks import build_network
from oceancast.networks.forecaster import Forecaster, Graph
from oceancast.networks.oceanmoe.graphs import Part
from oceancast.recipe import Recipe

LAYERED = {"thetao", "so", "uo", "vo", "wo"}
# By name: the mean, the spread and the units.
Fields = Mapping[str, tuple[float, float, str]]


def made_up(sea: xr.DataArray, times: object, levels: Sequence[float], fields: Fields) -> xr.Dataset:
    """The noise is as smooth as eddies are, so that it compresses as real fields do."""
    states = xr.Dataset(coords={"time": times, "depth": ("depth", list(levels), {"units": "m"}), **sea.coords})
    random = np.random.default_rng(0)
    for name, (mean, spread, units) in fields.items():
        dimensions = ["time", *(["depth"] if name in LAYERED else []), "latitude", "longitude"]
        noise = random.standard_normal([states.sizes[dimension] for dimension in dimensions], np.float32)
        values = mean + 10 * spread * gaussian_filter(noise, 3, axes=(-2, -1))
        states[name] = (dimensions, np.where(sea, values, np.nan), {"units": units})
    return states


def twice_as_fine(states: xr.Dataset) -> xr.Dataset:
    """So that a run has to regrid it, and gets the same states back."""
    for axis in ("latitude", "longitude"):
        centres = states[axis].values
        halves = (centres[:, None] + (centres[1] - centres[0]) * np.array([-0.25, 0.25])).ravel()
        states = states.isel({axis: np.arange(len(halves)) // 2}).assign_coords({axis: halves})
    states.latitude.attrs["units"], states.longitude.attrs["units"] = "degrees_north", "degrees_east"
    return states.sel(latitude=slice(-90, 90))


def write_start(state: xr.Dataset, folder: Path) -> None:
    state.to_netcdf(folder / "on_grid.nc")
    twice_as_fine(state).to_netcdf(folder / "start.nc")


def write_oceanlight(recipe: Recipe, folder: Path) -> Forecaster:
    """Our bundle and a plain export of the same weights, for the archive and the mesh in `folder`."""
    archive = Archive(folder / "archive.zarr")
    network = build_network(recipe, archive.domain, folder / "mesh.nc")
    write_bundle(recipe, network, None, folder / "bundle")
    history = archive.states(0, range(network.history), network.history)[None]
    whole = Part(lambda history: [network.predict(history)], [network])
    write_graph(Graph(whole, {"history": history}, ["leads"]), folder / "plain.onnx")
    return network
