"""`oceancast doctor`, and the choice of GPUs, on a machine that has none."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import onnxruntime
import pytest

from made_up import NEWEST, handmade_bundle, laborious_bundle, ocean, save
from support import ROOT, Server, oceancast, run

pytestmark = pytest.mark.skipif(onnxruntime.get_device() != "CPU", reason="these need the CPU's ONNX Runtime")


def doctor(*arguments, **options):
    return json.loads(oceancast("doctor", "--json", *arguments, **options).stdout)


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    """A driver that reports two GPUs, and a runtime that seems to be built for them."""
    folder = tmp_path_factory.mktemp("gpus")
    run("cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", ROOT / "tests/fake_driver.c")
    library = shutil.copy(next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*")), folder)
    (folder / "libonnxruntime_providers_cuda.so").touch()
    return SimpleNamespace(driver=os.environ | {"LD_LIBRARY_PATH": str(folder)}, runtime=("--onnxruntime", library))


def test_it_names_the_runtime_and_times_each_model():
    report = doctor("--provider", "cpu")
    assert onnxruntime.__version__.startswith(report["machine"]["version"])
    problems = {own["provider"]: own["problem"] for own in report["machine"]["providers"]}
    assert problems["cpu"] is None
    assert "install onnxruntime-gpu" in problems["cuda"]
    assert {own["model"]: own["leads"] for own in report["models"]} == {
        "oceanlight-med": [1, 10],
        "oceanmoe-global": [1, 7],
    }
    assert all(0 < own["runs"][0]["seconds"] < 60 for own in report["models"])
    assert report["problems"] == []
    assert oceancast("doctor", "--provider", "cpu").stdout.endswith("ready to run on cpu\n")


def test_a_named_provider_that_does_not_load_is_a_failure():
    done = oceancast("doctor", "--provider", "cuda", "--model", "oceanlight-med", succeeds=False)
    assert "the cuda provider does not load" in done.stderr
    assert "ready" not in done.stdout


def test_a_runtime_that_does_not_load_is_a_failure(tmp_path):
    report = doctor("--onnxruntime", tmp_path / "absent.so", succeeds=False)
    assert (report["models"], report["machine"]["version"]) == ([], None)
    assert "absent.so" in report["problems"][0]


def test_a_broken_model_does_not_hide_the_others(tmp_path):
    bundle = handmade_bundle(tmp_path / "bundle", ocean(("zos",)), f"{NEWEST}\n next = Sqrt(newest)")
    report = doctor("--provider", "cpu", "--models", bundle, succeeds=False)
    assert [own["problem"] is None for own in report["models"]] == [False, True, True]
    assert "NaN or infinity" in report["problems"][0]


def test_a_gpu_that_would_lie_idle_is_a_failure(fake):
    done = oceancast("doctor", "--model", "oceanlight-med", env=fake.driver, succeeds=False)
    assert "GPU 1: Made-up 1, 16384 MiB, a driver for CUDA 13.2" in done.stdout
    assert "install onnxruntime-gpu" in done.stderr
    broken = fake.driver | {"FAKE_DRIVER_FAILS": "1"}
    assert "status 803" in doctor("--model", "oceanlight-med", *fake.runtime, env=broken, succeeds=False)["problems"][0]


@pytest.mark.parametrize(
    ("visible", "options", "expected"),
    [(None, (), ["0", "1"]), ("5,GPU-ab", (), ["5", "GPU-ab"]), (None, ("--workers", 3), ["0", "0", "1"])],
)
def test_each_gpu_gets_a_worker(fake, tmp_path, visible, options, expected):
    start = ocean(("zos", "tos"), times=4, step=10)
    bundle, file = laborious_bundle(tmp_path / "models/laborious", start), save(start, tmp_path / "start.nc")
    environment = fake.driver | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    with Server(tmp_path, "--models", bundle, *fake.runtime, *options, env=environment) as server:
        runs = [server.submit(model="handmade", file=file, steps=4, start=f"2020-03-0{day}") for day in (2, 3, 4)]
        assert [server.run(own.headers["location"], wait=60)["status"] for own in runs] == ["successful"] * 3
        assert sorted(worker.environ()["CUDA_VISIBLE_DEVICES"] for worker in server.workers()) == expected
        assert "handmade: auto chose cpu (the cuda provider does not load" in server.log.read_text()


def test_a_run_that_goes_on_elsewhere_names_both_providers(laborious, tmp_path):
    with Server(tmp_path, *laborious.options) as server:
        location = server.submit(**laborious.form, steps=40).headers["location"]
        assert server.passed(location) < 40
    (root,) = server.data.glob("runs/*/fields.zarr/zarr.json")
    group = json.loads(root.read_text())
    group["attributes"] |= {"provider": "cuda", "precision": "tf32"}
    root.write_text(json.dumps(group))
    with Server(tmp_path, *laborious.options) as server:
        assert server.run(location, wait=60)["status"] == "successful"
        fields = server.fields(location)
    assert (fields.provider, fields.precision) == ("cuda cpu", "tf32 float32")
