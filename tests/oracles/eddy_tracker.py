"""Runs py-eddy-tracker, in an environment of its own, on one of its maps. Usage: eddy_tracker.py FOLDER [MAP]

It leaves `map.nc` and `theirs.csv` in the folder, and prints the seconds that filtering and detection took.
"""

import datetime
import shutil
import sys
import time
from pathlib import Path

from py_eddy_tracker import data
from py_eddy_tracker.dataset.grid import RegularGridDataset

folder = Path(sys.argv[1])
name = sys.argv[2] if sys.argv[2:] else "nrt_global_allsat_phy_l4_20190223_20190226.nc"
shutil.copyfile(data.get_demo_path(name), folder / "map.nc")


def detect(path):
    grid = RegularGridDataset(str(path), "longitude", "latitude")
    grid.bessel_high_filter("adt", 700)
    return grid.eddy_identification(
        "adt", "ugos", "vgos", datetime.datetime(2019, 2, 23), 0.002, 55, pixel_limit=(4, 1000)
    )


# A small map first, so that compiling is not timed.
detect(data.get_demo_path("dt_blacksea_allsat_phy_l4_20160707_20200801.nc"))
began = time.perf_counter()
found = detect(folder / "map.nc")
print(time.perf_counter() - began)
with (folder / "theirs.csv").open("w") as table:
    print("polarity,longitude,latitude,radius_m,amplitude_m,extremum_longitude,extremum_latitude", file=table)
    for polarity, eddies in zip(("anticyclonic", "cyclonic"), found, strict=True):
        for row in zip(
            eddies.lon, eddies.lat, eddies.radius_e, eddies.amplitude, eddies.lon_max, eddies.lat_max, strict=True
        ):
            print(polarity, *row, sep=",", file=table)
