"""A race counts only if both sides reach the same result."""

import json
from pathlib import Path

import numpy as np
import xarray as xr

from measure import Cost
from oceancast.parity import TOLERANCE

# Of the field's spread. Rounding grows from step to step.
MOST_TYPICAL = 1e-3


def agreement(ours: Path | bytes, theirs: Path | bytes) -> str:
    """Of the last lead, by its median: a plain export's scatter races, and a choice of experts may fall either way."""
    worst = 0.0
    with xr.open_dataset(ours, engine="netcdf4") as own, xr.open_dataset(theirs, engine="netcdf4") as other:
        for name in other.data_vars:
            one, two = (fields[name].isel(time=-1).values for fields in (own, other))
            np.testing.assert_array_equal(np.isnan(one), np.isnan(two), f"the land of {name}")
            worst = max(worst, float(np.nanmedian(abs(one - two)) / np.nanstd(two)))
    np.testing.assert_array_less(worst, MOST_TYPICAL)
    return f"typically differ by {worst:.0e}"


def in_parity(peer: Cost) -> tuple[Cost, str]:
    """From what a PyTorch peer prints: its seconds, and its largest difference from our first step."""
    result = json.loads(peer.output)
    np.testing.assert_array_less(result["error"], TOLERANCE)
    return peer.taking(result["seconds"]), f"differ by {result['error']:.0e}"
