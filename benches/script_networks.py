"""A network as a forecaster would run it in Python, on ONNX Runtime. It checks nothing and keeps nothing."""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import xarray as xr

Arrays = dict[str, np.ndarray]
ON_GPU = os.environ.get("OCEANCAST_PROVIDER") == "cuda"


class Network:
    """Its grid and statistics come from our `bundle`."""

    def __init__(self, bundle: Path, threads: int = 0) -> None:
        self.bundle, self.manifest = bundle, json.loads((bundle / "manifest.json").read_text())
        self.layout = self.manifest["layout"]
        statics = {str(name): own.values for name, own in xr.load_dataset(bundle / "static.nc").items()}
        self.known = {name: own.astype("i8") if own.dtype.kind == "i" else own for name, own in statics.items()}
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads, self.options.log_severity_level = threads, 3
        self.options.add_session_config_entry("session.force_spinning_stop", "1")
        self.sessions: dict[Path, onnxruntime.InferenceSession] = {}

    def run(self, graph: Path, known: Arrays) -> Arrays:
        if graph not in self.sessions:
            provider = ("CUDAExecutionProvider", {"use_tf32": 0}) if ON_GPU else "CPUExecutionProvider"
            self.sessions[graph] = onnxruntime.InferenceSession(graph, self.options, [provider], enable_fallback=0)
        session = self.sessions[graph]
        outputs = session.run(None, {own.name: known[own.name] for own in session.get_inputs()})
        return {own.name: values for own, values in zip(session.get_outputs(), outputs, strict=True)}

    def predict(self, history: np.ndarray, month: int) -> np.ndarray:
        """Every lead from one history. Both are by time, channel, latitude and longitude."""
        raise NotImplementedError

    def read(self, file: Path | bytes) -> xr.Dataset:
        """Fields on a finer grid are averaged in boxes."""
        fields: xr.Dataset = xr.load_dataset(file, engine="netcdf4")[self.layout["variables"]]
        if (finer := fields.sizes["longitude"] // len(self.layout["grid"]["longitude"])) > 1:
            fields = fields.coarsen(latitude=finer, longitude=finer, boundary="pad").mean()
        return fields.assign_coords(self.layout["grid"])

    def forecast(self, fields: xr.Dataset, steps: int | None = None) -> xr.Dataset:
        fields, steps = fields.isel(time=slice(-self.manifest["history"], None)), steps or self.manifest["horizon"]
        parts = [own.values.reshape(len(own), -1, *own.shape[-2:]) for own in fields.values()]
        firsts = dict(zip(fields, np.cumsum([0] + [part.shape[1] for part in parts]), strict=False))
        history = np.concatenate(parts, 1, dtype="f4")
        frequency = "D" if self.layout["cadence"] == "daily" else "MS"
        times = pd.date_range(fields.time.values[-1], periods=steps + 1, freq=frequency)

        sea_level = firsts["zos"]
        offset = self.datum(history[-1, sea_level], sea_level, times[0].month)
        history[:, sea_level] -= offset
        blocks: list[np.ndarray] = []
        while (done := sum(map(len, blocks))) < steps:
            blocks.append(self.predict(history, times[done].month))
            history = np.concatenate([history[len(blocks[-1]) :], blocks[-1][-len(history) :]])
        states = np.concatenate(blocks)[:steps]
        states[:, sea_level] += offset

        result = xr.Dataset(coords={**fields.coords, "time": times[1:]})
        for (name, own), values in zip(fields.items(), np.split(states, [*firsts.values()][1:], 1), strict=True):
            result[name] = (own.dims, values.reshape(steps, *own.shape[1:]))
        return result

    def datum(self, heights: np.ndarray, channel: int, month: int) -> np.float32:
        means = self.known.get("mean")
        above = heights - (self.manifest["statistics"][channel]["mean"] if means is None else means[month - 1, channel])
        area = np.cos(np.radians(self.layout["grid"]["latitude"]))[:, None]
        return np.float32(np.nansum(above * area) / (~np.isnan(above) * area).sum())


class Plain(Network):
    """OceanLight as PyTorch exports it: one graph, from the history to every lead."""

    def __init__(self, bundle: Path, threads: int = 0) -> None:
        super().__init__(bundle, threads)
        # At paper size, the arena and the plan for reusing buffers need more than 22 GB.
        if len(self.known["position"]) > 500_000 and not ON_GPU:
            self.options.enable_cpu_mem_arena = self.options.enable_mem_reuse = self.options.enable_mem_pattern = False

    def predict(self, history: np.ndarray, month: int) -> np.ndarray:
        return np.asarray(self.run(self.bundle.with_name("plain.onnx"), {"history": history[None]})["leads"][0])


class Months(Network):
    """OceanMoE as PyTorch exports it: a graph for each month of a block, with climatological wind stress."""

    def predict(self, history: np.ndarray, month: int) -> np.ndarray:
        known, leads = {"history": history[None], "month": np.array([month])}, range(1, self.manifest["block"] + 1)
        return np.concatenate([self.run(self.bundle.with_name(f"month{lead}.onnx"), known)["next"] for lead in leads])


class Folded(Network):
    """Our own tiled bundle's graphs, folded at load, on all cells at once."""

    def __init__(self, bundle: Path, threads: int = 0) -> None:
        super().__init__(bundle, threads)
        self.known["tile_nodes"] = np.arange(len(self.known["node_features"]))
        for name in ("fold_encoder", "fold_decoder"):
            self.known |= self.run(bundle / f"{name}.onnx", self.known)

    def predict(self, history: np.ndarray, month: int) -> np.ndarray:
        cells, (times, channels, *grid) = self.known["position"], history.shape
        packed = history.reshape(times, channels, -1)[..., cells].transpose(2, 0, 1)
        known = self.known | {"history": np.ascontiguousarray(packed)}
        for name in ("encode", "mesh", "decode"):
            known |= self.run(self.bundle / f"{name}.onnx", known)
        fields = np.full((len(known["leads"]), np.prod(grid)), np.nan, "f4")
        fields[:, cells] = known["leads"]
        return fields.reshape(-1, channels, *grid)


class Whole(Network):
    """Our own monthly bundle's graphs, in a row."""

    def predict(self, history: np.ndarray, month: int) -> np.ndarray:
        groups = self.manifest["execution"]["graphs"]
        begin, *others = (self.bundle / graph["file"] for group in groups for graph in group)
        known, states = self.known | {"history": history, "start_month": np.array([month])}, []
        known |= self.run(begin, known)
        for lead in range(1, self.manifest["block"] + 1):
            known |= {"lead": np.array([lead]), "month": np.array([(month + lead - 1) % 12 + 1])}
            for graph in others:
                known |= self.run(graph, known)
            states.append(np.concatenate([known[f"next_{name}"] for name in self.layout["variables"]]))
        return np.where(self.known["wet"], np.stack(states), np.float32("nan"))


NETWORKS = {"plain": Plain, "months": Months, "folded": Folded, "whole": Whole}


def compressed(fields: xr.Dataset) -> xr.Dataset:
    """As ours are."""
    for field in fields.values():
        field.encoding = {"zlib": True, "complevel": 1, "shuffle": True}
    return fields


onnxruntime.disable_telemetry_events()
if ON_GPU:
    onnxruntime.preload_dlls()
