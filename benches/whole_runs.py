"""A paper-size forecast from `start.nc` to a NetCDF file, by command, through the server and by a script."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agreement import agreement
from measure import HERE, PROGRAM, PYTHON, Cost, Row, run
from serving import serving


@dataclass
class WholeRun:
    """Its own, and the network's for each step or block."""

    cost: Cost
    seconds: np.ndarray


def by_command(
    folder: Path, *options: object, file: str = "start.nc", output: str = "part.nc", before: tuple[object, ...] = ()
) -> WholeRun:
    model = ("--model", folder / "bundle", "--allow-untrained")
    os.sync()
    command = (PROGRAM, "forecast", *model, *options, "--json", "--output", folder / output, folder / file)
    cost = run("env", "RUST_LOG=oceancast=debug", *before, *command)
    return WholeRun(cost, np.array(json.loads(cost.output)["outcome"]["step_seconds"]))


def write_first_step(folder: Path) -> None:
    """To compare PyTorch with. It is from the model's own grid, for regridding rounds the last bit."""
    by_command(folder, "--steps", 1, file="on_grid.nc", output="first.nc")


def by_script(folder: Path, network: str) -> WholeRun:
    os.sync()
    files = (folder / "bundle", folder / "start.nc", folder / "script.nc")
    cost = run(*PYTHON, HERE / "script.py", "forecast", network, *files, 1)
    return WholeRun(cost, np.array(cost.output.split()[:-1], float))


def whole_rows(job: str, folder: Path, ours: WholeRun, script: WholeRun) -> list[Row]:
    """The server has loaded and tried the model, and the script's start is left out too."""
    name = json.loads((folder / "bundle/manifest.json").read_text())["name"]
    os.sync()
    with serving(folder, "--models", folder / "bundle", "--allow-untrained") as client:
        served = client.forecast({"model": name, "input": folder / "start.nc"}, folder / "served.nc")
    warm = script.cost.taking(script.cost.as_printed().seconds - script.seconds[0] + np.median(script.seconds))
    remark = agreement(folder / "served.nc", folder / "script.nc")

    stages = dict.fromkeys(["reading", "loading", "storing", "writing"], 0.0)
    for stage, seconds in re.findall(r"(\w+) took ([\d.]+) s", ours.cost.log):
        stages[stage] += float(seconds)
    profile = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in stages.items())
    handling, whole = stages["reading"] + stages["storing"], Cost(ours.cost.seconds)
    return [
        Row(f"{job}, command", ours.cost, "script, plain export", script.cost, remark=remark),
        Row(f"{job}, HTTP", served, "script, plain export", warm),
        Row(f"{job}: reading, regridding, storing", Cost(handling), "the whole command", whole, 10, profile),
        Row(f"{job}: those and the NetCDF file", Cost(handling + stages["writing"]), "the whole command", whole, 10),
    ]
