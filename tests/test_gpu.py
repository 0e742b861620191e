"""The CUDA provider against the CPU. These run only where onnxruntime-gpu is installed."""

import json

import numpy as np
import onnxruntime
import pytest
import xarray as xr

from support import SAMPLE, SHIPPED, Server, forecast, oceancast, python_m, refusal

pytestmark = pytest.mark.skipif(onnxruntime.get_device() != "GPU", reason="no onnxruntime-gpu")
MONTHLY = SHIPPED.with_name("oceanmoe-global")


def fields(bundle, provider, folder, *options):
    forecast(bundle, folder / "forecast.nc", "--provider", provider, *options, bundle / "sample.nc")
    return xr.load_dataset(folder / "forecast.nc")


def test_doctor_finds_the_cpus_results_and_no_operator_left_to_it():
    report = json.loads(oceancast("doctor", "--json").stdout)
    runs = [model["runs"][1] for model in report["models"]]
    assert [(own["provider"], own["operators_on_cpu"]) for own in runs] == [("cuda", [])] * 2
    assert all(own["difference"] < 1e-4 for own in runs)


@pytest.mark.parametrize("bundle", [SHIPPED, MONTHLY], ids=lambda bundle: bundle.name)
def test_a_whole_ensemble_matches_the_cpus_and_repeats_to_the_bit(bundle, tmp_path):
    expected, first, again = (fields(bundle, own, tmp_path, "--members", 2) for own in ("cpu", "cuda", "cuda"))
    assert (first.provider, first.precision) == ("cuda", "float32")
    np.testing.assert_allclose(first.zos, expected.zos, atol=1e-5)
    xr.testing.assert_equal(first, again)


def test_the_memory_cap_holds(tmp_path):
    assert "--gpu-memory" in refusal(SHIPPED, tmp_path, "--provider", "cuda", "--gpu-memory", 8, SAMPLE)
    assert fields(SHIPPED, "cuda", tmp_path, "--gpu-memory", 512).provider == "cuda"


def test_a_killed_run_resumes_to_the_bit(tmp_path):
    with Server(tmp_path, "--provider", "cuda") as server:
        form = {"model": MONTHLY.name, "file": MONTHLY / "sample.nc", "members": 8}
        location = server.submit(**form).headers["location"]
        assert server.passed(location) < 8 * 60
        server.workers()[0].kill()
        assert server.run(location, wait=60)["status"] == "successful"
        xr.testing.assert_equal(server.fields(location), fields(MONTHLY, "cuda", tmp_path, "--members", 8))


@pytest.mark.parametrize("precision", ["tf32", "float16"])
def test_less_precision_changes_the_fields_and_says_so(precision, tmp_path):
    starts = ("--from", "2005-06-08", "--to", "2005-06-10")
    python_m("oceancast", "reduce", SHIPPED, SAMPLE, "--precision", precision, *starts, "--output", tmp_path / "less")
    forecast(tmp_path / "less", tmp_path / "less.nc", "--provider", "cuda", SAMPLE)
    reduced = xr.load_dataset(tmp_path / "less.nc")
    assert reduced.precision == precision
    assert 1e-6 < abs(reduced.zos - fields(SHIPPED, "cuda", tmp_path).zos).max() < 1e-2
