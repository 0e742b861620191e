"""Each feature on small inputs: cold, as a command, and warm, over HTTP.

The shipped models have real inputs. The Kuroshio's model has a region and a size that nothing was tuned on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from agreement import agreement
from measure import HERE, HUGE_PAGES, PROGRAM, PYTHON, ROOT, Cost, Row, best_of, run, timed
from oceancast.recipe import Recipe
from oceanlight_paper import FIELDS
from relief import sea_floor
from script import MEMBERS
from script_networks import compressed
from serving import Client, serving
from small_forecasts import sample_on_coast
from untrained import made_up, twice_as_fine, write_oceanlight

REPEATS = 3
SHIPPED = ROOT / "models/oceancast/bundles"
KUROSHIO = {"latitude": np.arange(20, 50, 0.2), "longitude": np.arange(120, 180, 0.2)}
NETWORK = {"kind": "oceanlight", "rollout": "stepwise", "horizon": 7, "history": 2, "width": 112, "layers": 5}
STARTS = {"from": "2005-06-08", "to": "2005-06-19"}


@dataclass
class Case:
    """A model, the way that the script runs it, and its input."""

    bundle: Path
    network: str
    file: Path

    @property
    def peer(self) -> str:
        return "script, plain export" if self.network == "plain" else "script, our graphs"

    def by_script(self, task: str, output: Path) -> tuple[Cost, Cost]:
        """Cold, and warm."""
        command = (*PYTHON, HERE / "script.py", task, self.network, self.bundle, self.file, output)
        return best_of(REPEATS, lambda: run(*command, 1)), run(*command, REPEATS).as_printed()


def write_kuroshio(folder: Path) -> Case:
    sea = xr.DataArray(sea_floor(*KUROSHIO.values()) > 0, KUROSHIO)
    states = made_up(sea, pd.date_range("2020-01-01", periods=9), [1, 50, 200], FIELDS)
    compressed(states).to_netcdf(folder / "states.nc")
    compressed(twice_as_fine(states.isel(time=[0, 1]))).to_netcdf(folder / "kuroshio.nc")
    run(PROGRAM, "prepare", folder / "states.nc", "--train-until", "2020-01-09", "--output", folder / "archive.zarr")
    run(PROGRAM, "mesh", folder / "states.nc", "--resolution", 2, "--output", folder / "mesh.nc")
    training = {"steps": 1, "learning_rate": 0}
    recipe = {"name": "bundle", "description": "Untrained", "data": "made up", "network": NETWORK, "training": training}
    write_oceanlight(Recipe.model_validate(recipe), folder)
    return Case(folder / "bundle", "plain", folder / "kuroshio.nc")


def write_year(folder: Path) -> Case:
    """The monthly model's own first year, which has all that it takes, on its grid."""
    bundle, file = SHIPPED / "oceanmoe-global", folder / "year.nc"
    run(PROGRAM, "forecast", "--model", bundle, "--steps", 12, "--output", file, bundle / "sample.nc")
    year = xr.load_dataset(file)[["tos", "zos", "mlotst"]].reset_coords(drop=True).drop_attrs(deep=False)
    compressed(year).to_netcdf(file)
    return Case(bundle, "whole", file)


def flags(options: dict[str, object]) -> list[object]:
    return [part for name, value in options.items() for part in (f"--{name}", value)]


def quickest(client: Client, request: Callable[[], object]) -> Cost:
    return client.cost(best_of(REPEATS, lambda: timed(request)).seconds)


def forecast_rows(job: str, case: Case, client: Client, task: str = "forecast", **options: object) -> list[Row]:
    ours, theirs = case.file.with_name("forecast.nc"), case.file.with_name("script.nc")
    command = (PROGRAM, "forecast", "--model", case.bundle, "--allow-untrained", *flags(options), "--output", ours)
    cold = best_of(REPEATS, lambda: run(*command, case.file))
    warm = best_of(REPEATS, lambda: client.forecast({"model": case.bundle.name, "input": case.file} | options, ours))
    their_cold, their_warm = case.by_script(task, theirs)
    remark = agreement(ours, theirs) if task == "forecast" else ""
    target = 5 if task == "forecast" and case.network == "folded" else 2
    return [
        Row(f"{job}, command", cold, case.peer, their_cold, target, remark),
        Row(f"{job}, HTTP", warm, case.peer, their_warm),
    ]


def scoring_rows(job: str, case: Case, client: Client, task: str, route: str, form: dict[str, object]) -> list[Row]:
    table, options = case.file.with_name("scores.csv"), form.copy()
    file = options.pop("input")
    options = {name.removesuffix("-input"): value for name, value in options.items()}
    cold = best_of(REPEATS, lambda: run(PROGRAM, task, file, *flags(options), "--output", table))
    warm = quickest(client, lambda: client.post_form(route, form | {"format": "csv"}))
    theirs = case.by_script(task, table.with_name("script.csv"))
    own = pd.read_csv(table).query("region == 'global' and metric == 'rmse' and season.isna() and variable == 'zos'")
    expected = pd.read_csv(table.with_name("script.csv")).query("model == 'model' and metric == 'rmse'")
    np.testing.assert_allclose(own[own.model == case.bundle.name].value, expected.groupby("lead").zos.mean(), 1e-3)
    return [Row(f"{job}, command", cold, "script", theirs[0]), Row(f"{job}, HTTP", warm, "script", theirs[1])]


def query_rows(med: Case, client: Client) -> list[Row]:
    route = client.start_run({"model": med.bundle.name, "input": med.file, "members": MEMBERS})
    members, output = Case(med.bundle, med.network, med.file.with_name("members.nc")), med.file.with_name("answer")
    client.download(f"{route}/fields", members.file)
    queries = {"table": ("as Parquet", "format=parquet"), "quantile": ("a quantile", "variables=zos_q90")}
    return [
        Row(
            f"Mediterranean ensemble, {job}, HTTP",
            quickest(client, partial(client.download, f"{route}/fields?{query}", output)),
            "script",
            members.by_script(task, output)[1],
        )
        for task, (job, query) in queries.items()
    ]


def file_rows(file: Path, client: Client) -> list[Row]:
    """Against cdo, which starts faster than Python."""
    archive, grid = file.with_name("coarse.zarr"), file.with_name("grid.txt")
    grid.write_text("gridtype=lonlat\nxsize=117\nysize=57\nxfirst=121\nxinc=0.5\nyfirst=21\nyinc=0.5\n")

    def prepare() -> Cost:
        run("rm", "-rf", archive)
        return run(
            PROGRAM, "prepare", file, "--grid", "121,179,21,49,0.5", "--train-until", "2020-01-02", "-o", archive
        )

    def cdo(*arguments: object) -> Cost:
        return best_of(REPEATS, lambda: run(*HUGE_PAGES, "cdo", "-s", "-P", 2, *arguments))

    summary, regridding = cdo("infon", file), cdo(f"remapcon,{grid}", file, file.with_name("coarse.nc"))
    return [
        Row("inspecting a file, command", best_of(REPEATS, lambda: run(PROGRAM, "inspect", file)), "cdo", summary),
        Row(
            "inspecting a file, HTTP",
            quickest(client, lambda: client.post_form("/v1/inspections", {"input": file})),
            "cdo",
            summary,
        ),
        Row("a regional archive, command", best_of(REPEATS, prepare), "cdo", regridding),
    ]


def benchmark(folder: Path) -> Iterator[Row]:
    kuroshio, monthly = write_kuroshio(folder), write_year(folder)
    med = Case(SHIPPED / "oceanlight-med", "folded", folder / "med.nc")
    compressed(sample_on_coast(med.bundle)).to_netcdf(med.file)
    with serving(folder, "--models", kuroshio.bundle, "--allow-untrained") as client:
        yield from forecast_rows("Mediterranean, 10 days", med, client)
        yield from forecast_rows("Mediterranean, 20 members", med, client, "ensemble", members=MEMBERS)
        yield from query_rows(med, client)
        hindcast: dict[str, object] = {"model": med.bundle.name, "input": med.file, **STARTS}
        yield from scoring_rows("Mediterranean hindcast", med, client, "hindcast", "/v1/hindcasts", hindcast)
        yield from forecast_rows("the shipped OceanMoE, 60 months", monthly, client)
        yield from forecast_rows("Kuroshio, 7 days", kuroshio, client)
        truth = Case(kuroshio.bundle, "plain", folder / "states.nc")
        verification: dict[str, object] = {"input": folder / "forecast.nc", "reference-input": truth.file}
        yield from scoring_rows("Kuroshio scores", truth, client, "verify", "/v1/verifications", verification)
        yield from file_rows(kuroshio.file, client)
