"""A bundle's folder, manifest and `static.nc`. The format is described in `docs/bundles.md`."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from oceancast.errors import UserError

FORMAT_VERSION = 1
OPSET = 23
# The onnx package defaults to a newer one than ONNX Runtime reads.
IR_VERSION = 11


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """A path in a scratch folder, which becomes `output` if all goes well."""
    if output.exists():
        raise UserError(f"{output} exists; remove it or choose another --output")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".oceancast-") as scratch:
        yield Path(scratch, "bundle")
        Path(scratch, "bundle").rename(output)


def write_statics(folder: Path, wet: np.ndarray, further: Mapping[str, tuple[Sequence[str], np.ndarray]]) -> None:
    arrays = {"wet": (("channel", "latitude", "longitude"), wet.view(np.uint8)), **further}
    encoding = {name: {"zlib": True, "complevel": 4, "_FillValue": None} for name in arrays}
    xr.Dataset(arrays).to_netcdf(folder / "static.nc", encoding=encoding)


def write_manifest(folder: Path, entries: dict[str, Any], files: Sequence[str] = ()) -> None:
    """It has the checksums of the `files`, or else of all that is in `folder`, so it comes last."""
    checksums = {name: checksum(folder / name) for name in files or sorted(path.name for path in folder.iterdir())}
    manifest = {"format_version": FORMAT_VERSION, **entries, "checksums": checksums}
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items())
    (folder / "manifest.json").write_text(f"{{\n{lines}\n}}\n")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
