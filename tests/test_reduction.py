"""`python -m oceancast reduce`. What a GPU makes of its bundles is in test_gpu.py."""

import json
import shutil

import pytest
import xarray as xr

from made_up import handmade_bundle, ocean, save
from support import SAMPLE, SHIPPED, forecast, oceancast, python_m, scores

STARTS = ("--from", "2005-06-08", "--to", "2005-06-10")


def reduce(bundle, output, precision="float16", archive=(SAMPLE, *STARTS), **options):
    choices = ("--precision", precision, "--provider", "cpu", "--output", output)
    return python_m("oceancast", "reduce", bundle, *archive, *choices, **options)


@pytest.fixture(scope="module")
def halved(tmp_path_factory):
    bundle = tmp_path_factory.mktemp("reduced") / "bundle"
    reduce("oceanlight-med", bundle)
    return bundle


def test_the_cost_is_that_of_the_worst_lead(halved, tmp_path):
    def errors(bundle, name):
        table = scores(tmp_path, "hindcast", SAMPLE, "--model", bundle, "--provider", "cpu", *STARTS)
        return (
            table[table.model == name].query("metric == 'rmse' and region == 'global' and season.isna()").value.values
        )

    expected = (errors(halved, "oceanlight-med-float16") / errors(SHIPPED, "oceanlight-med")).max()
    listing = json.loads(oceancast("models", "--models", halved, "--json").stdout)["models"]
    reductions = {model["name"]: model["reduction"] for model in listing}
    assert reductions["oceanlight-med"] is None
    assert reductions["oceanlight-med-float16"]["rmse_ratio"] == pytest.approx(expected, abs=1e-9)
    assert 1e-9 < abs(expected - 1) < 1e-2


def test_the_output_says_what_it_was_made_in(halved, tmp_path):
    forecast(halved, tmp_path / "half.nc", "--provider", "cpu", halved / "sample.nc")
    attributes = xr.load_dataset(tmp_path / "half.nc").attrs
    assert attributes["precision"] == "float16"
    assert attributes["precision_rmse_ratio"] == pytest.approx(1, abs=1e-2)


def test_a_cpu_has_no_tf32_and_claims_none(tmp_path):
    assert "only a GPU has tf32" in reduce(SHIPPED, tmp_path / "less", "tf32", succeeds=False).stderr
    manifest = shutil.copytree(SHIPPED, tmp_path / "less") / "manifest.json"
    reduction = {"precision": "tf32", "rmse_ratio": 1.5, "measured_on": "nothing"}
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"reduction": reduction}))
    forecast(manifest.parent, tmp_path / "out.nc", "--provider", "cpu", SAMPLE)
    attributes = xr.load_dataset(tmp_path / "out.nc").attrs
    assert (attributes["precision"], attributes.get("precision_rmse_ratio")) == ("float32", None)


def test_what_cannot_be_reduced_is_refused(halved, tmp_path):
    assert "already in float16" in reduce(halved, tmp_path / "less", succeeds=False).stderr
    assert "nor a shipped model" in reduce("nothing", tmp_path / "less", succeeds=False).stderr
    late = (SAMPLE, "--from", "2005-06-18", "--to", "2005-06-19")
    assert "only 2 of the 10 leads" in reduce(SHIPPED, tmp_path / "less", archive=late, succeeds=False).stderr
    days = ocean(("zos",), times=3)
    bundle, file = handmade_bundle(tmp_path / "persistence", days), save(days, tmp_path / "days.nc")
    archive = (file, "--from", "2020-03-01", "--to", "2020-03-01")
    assert "no product" in reduce(bundle, tmp_path / "less", archive=archive, succeeds=False).stderr
    assert not (tmp_path / "less").exists()
