"""Counts FLOPs and memory at the papers' sizes, and measures a served step on each of OceanLight's meshes.

Usage: size_study.py FOLDER. What is already in FOLDER is kept, so the work resumes.
"""

import json
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import xarray as xr

sys.path.append(str(Path(__file__).parents[1] / "benches"))

import measure
import oceanlight_paper
import oceanmoe_paper
from commands import PROGRAM, RECIPES, run
from oceancast.archive import Archive
from oceancast.examples import Examples
from oceancast.export import write_bundle
from oceancast.networks import build_network
from oceancast.recipe import read_recipe
from oceanmoe_peers import LOADS
from step_counts import count
from study_runs import whole
from study_tables import publish

Figures = dict[str, float]

LIGHT = "oceanlight-paper"
MONTHLY = ["oceanmoe-paper", "orca-dl-expanded-paper", "orca-dl-paper"]
# The OceanLight paper's counts of edges show that its GraphCast has the land's cells too.
WITH_LAND = "icosahedral-with-land"
MESHES = {"adaptive": "mesh.nc", "icosahedral": "icosahedral.nc", WITH_LAND: "with-land.nc"}
# An assumption, for a GPU in bf16.
SUSTAINED_FLOPS = 100e12


def write_daily_inputs(folder: Path) -> None:
    oceanlight_paper.write_inputs(folder)
    grid = xr.load_dataset(folder / "mesh.nc").region
    everywhere = xr.DataArray(np.zeros(grid.shape), grid.coords, name="zos", attrs={"units": "m"})
    everywhere.to_netcdf(folder / "all-sea.nc")
    for name, sea in [("icosahedral", "archive.zarr"), (WITH_LAND, "all-sea.nc")]:
        run(PROGRAM, "mesh", folder / sea, "--variables", "zos", "--icosahedral", 6, "--output", folder / MESHES[name])


def counted(name: str, inputs: Path, mesh: str | None = None) -> Figures:
    recipe = read_recipe(RECIPES / f"{name}.toml")
    archive = Archive(inputs / "archive.zarr", recipe.network.variables, recipe.network.forcing)
    domain = replace(archive.domain, wet=torch.ones_like(archive.domain.wet)) if mesh == WITH_LAND else archive.domain
    network = build_network(recipe, domain, inputs / MESHES[mesh] if mesh else None)
    counts = count(network, Examples.at(archive, [(0, 0)], 1, 1, len(archive.dates)), LOADS)
    total = counts.training_flops * recipe.training.steps * recipe.training.batch
    parts = {"cells": "position", "nodes": "node_features", "mesh edges": "sender", "edges up": "up_node"}
    sizes = {part: len(network.get_buffer(f"connections.{own}")) for part, own in parts.items() if mesh}
    if mesh:
        sizes["edges down"] = network.get_buffer("connections.down_node").numel()
    return sizes | {
        "forward GFLOP": counts.forward_flops / 1e9,
        "training GFLOP": counts.training_flops / 1e9,
        "saved GB": counts.saved_bytes / 1e9,
        "run EFLOP": total / 1e18,
        "run GPU-hours": total / SUSTAINED_FLOPS / 3600,
    }


def export(inputs: Path, mesh: str, bundle: Path) -> None:
    recipe = read_recipe(RECIPES / f"{LIGHT}.toml")
    network = build_network(recipe, Archive(inputs / "archive.zarr").domain, inputs / MESHES[mesh])
    write_bundle(recipe, network, None, bundle)


def served(inputs: Path, mesh: str) -> Figures:
    """Without the cache of folded terms, which would fill whatever memory it is given."""
    bundle = made(inputs / mesh, lambda path: apart(export, inputs, mesh, path))
    options = ("--model", bundle, "--allow-untrained", "--provider", "cpu", "--fold-cache", 0, "--steps", 1)
    outputs = ("--variables", "zos", "--output", inputs / "forecast.nc")
    return {"served peak GB": measure.run(PROGRAM, "forecast", *options, *outputs, inputs / "states.nc").peak_gigabytes}


def apart(function: Callable[..., object], *arguments: object) -> object:
    """In a process of its own, so that its memory is free again afterwards."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def made(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        with whole(path) as unfinished:
            write(unfinished)
    return path


def shown(figure: float) -> str:
    return f"{figure:,.{1 if abs(figure) < 1000 else 0}f}"


def main(folder: Path) -> None:
    def inputs(name: str, write: Callable[[Path], None]) -> Path:
        def fill(path: Path) -> None:
            path.mkdir(parents=True)
            apart(write, path)

        return made(folder / name, fill)

    def kept(name: str, find: Callable[..., object], *arguments: object) -> Figures:
        path = made(folder / f"{name}.json", lambda path: path.write_text(json.dumps(find(*arguments))))
        return dict(json.loads(path.read_text()))

    daily, monthly = inputs("daily", write_daily_inputs), inputs("monthly", oceanmoe_paper.write_inputs)
    meshes = {mesh: kept(mesh, apart, counted, LIGHT, daily, mesh) for mesh in MESHES}
    recipes = {name: kept(name, apart, counted, name, monthly) for name in MONTHLY}
    for mesh in ("adaptive", "icosahedral"):
        meshes[mesh] |= kept(f"{mesh}-served", served, daily, mesh)

    table = pd.DataFrame(meshes)
    changes = 100 * (table.drop(columns="adaptive").rdiv(table.adaptive, axis=0) - 1)
    tables = {"OceanLight": table, "The adaptive mesh against each other, %": changes, "Monthly": pd.DataFrame(recipes)}
    publish(folder, {title: own.map(shown, na_action="ignore") for title, own in tables.items()})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
