"""Runs through kills, restarts, cancels, a full disk and an upgrade."""

import json
import os
import shutil
import signal
import tarfile
import time

import numpy as np
import pytest
import xarray as xr

from made_up import laborious_bundle, noisy, ocean, save
from support import ROOT, SAMPLE, SHIPPED, Server, assert_problem, forecast, wait_until

OUTLOOK = SHIPPED.with_name("oceanmoe-global")


def undisturbed(bundle, tmp_path, file, **options):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    report = forecast(bundle, tmp_path / "undisturbed.nc", *flags, file)
    return xr.load_dataset(tmp_path / "undisturbed.nc"), report["outcome"]


def stutter_until_stored(server, location, steps):
    """Holds the worker up, so that even quick steps get a checkpoint."""
    while (done := (run := server.run(location))["steps_done"]) <= steps:
        assert run["status"] != "failed", run["error"]
        for worker in server.workers():
            worker.suspend()
            time.sleep(0.21)
            worker.resume()
        time.sleep(0.05)
    return done


@pytest.mark.parametrize("kind", ["stepwise", "ensemble", "blocks", "tiled"])
def test_after_kills_a_run_goes_on_to_the_same_bits(tmp_path, laborious, kind):
    def changed(original, **entries):
        bundle = shutil.copytree(original, tmp_path / "changed")
        manifest = json.loads((bundle / "manifest.json").read_text())
        (bundle / "manifest.json").write_text(json.dumps(manifest | entries | {"name": "handmade"}))
        return bundle

    bundle, file, options = {
        "stepwise": lambda: (laborious.bundle, laborious.file, {"leads": "2,30-60", "variables": "zos"}),
        "ensemble": lambda: (laborious.bundle, laborious.file, {"steps": 9, "members": 8, "seed": 5}),
        "blocks": lambda: (changed(OUTLOOK), OUTLOOK / "sample.nc", {"leads": "1-40,60", "variables": "tos"}),
        "tiled": lambda: (changed(SHIPPED, rollout="stepwise", horizon=50), SAMPLE, {"start": "2005-06-10"}),
    }[kind]()
    location, done, routing = None, 0, {"routing": "true"} if kind == "blocks" else {}
    for _ in range(2):
        with Server(tmp_path, "--models", bundle) as server:
            location = location or server.submit(model="handmade", file=file, **options, **routing).headers["location"]
            assert server.run(location)["steps_done"] >= done
            done = stutter_until_stored(server, location, done)
            (worker,) = server.workers()
            worker.kill()
            worker.wait(10)
            done = stutter_until_stored(server, location, done)
            (worker,) = server.workers()
            server.process.kill()
            wait_until(lambda worker=worker: not worker.is_running() or worker.status() == "zombie", 5)

    with Server(tmp_path, "--models", bundle) as server:
        ended, (fields, outcome) = server.run(location, wait=60), undisturbed(bundle, tmp_path, file, **options)
        steps = ended["steps"] * options.get("members", 1)
        assert done < steps == len(ended["outcome"]["step_seconds"])
        assert server.metric('oceancast_step_duration_seconds_count{model="handmade"}') <= steps - done
        xr.testing.assert_equal(server.fields(location), fields)
        assert all(ended["outcome"][part] == outcome[part] for part in ("scores", "indices"))
        assert not routing or server.client.get(f"{location}/routing").json()["months"] == 41
        kept = server.data / "runs" / ended["id"]
        wait_until(lambda: {path.name for path in kept.iterdir()} <= {"fields.zarr", "routing.json"})


def test_sigterm_lets_requests_end_and_keeps_the_run(tmp_path, laborious):
    with Server(tmp_path, *laborious.options) as server:
        location = server.submit(**laborious.form, steps=60).headers["location"]
        with server.client.stream("GET", f"{location}/events") as events:
            done = server.passed(location)
            server.process.terminate()
            assert "event: progress" in events.read().decode()
        assert server.process.wait(10) == 0
    with Server(tmp_path, *laborious.options) as server:
        assert server.run(location)["steps_done"] > done
        assert server.run(location, wait=60)["status"] == "successful"
        xr.testing.assert_equal(
            server.fields(location), undisturbed(laborious.bundle, tmp_path, laborious.file, steps=60)[0]
        )


def test_events_tell_the_progress_and_the_time_left(tmp_path, laborious):
    with Server(tmp_path, *laborious.options) as server:
        location = server.submit(**laborious.form, steps=50).headers["location"]
        lines = server.client.get(f"{location}/events").text.splitlines()
    *under_way, last = (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))
    steps = [event["steps_done"] for event in under_way]
    assert steps == sorted(steps)
    assert len(set(steps)) > 2
    assert max(event["seconds_left"] for event in under_way) > under_way[-1]["seconds_left"] > 0
    assert (last["status"], last["steps_done"], last["seconds_left"]) == ("successful", 50, None)


@pytest.fixture
def stuck(tmp_path, laborious):
    """A server, and its run that is inside one operator of many seconds."""
    bundle = laborious_bundle(tmp_path / "direct", laborious.start, side=15, rollout="direct")
    with Server(tmp_path, "--models", bundle, "--threads", 1, "--drain", "500ms") as server:
        location = server.submit(**laborious.form, leads=1000).headers["location"]
        wait_until(lambda: any(worker.memory_info().rss > 800e6 for worker in server.workers()))
        yield server, location


def test_a_cancel_stops_a_step_half_way(stuck, laborious):
    server, location = stuck
    assert server.client.delete(location).json()["status"] == "dismissed"
    wait_until(lambda: not server.workers() and not server.leftovers(), 5)
    assert server.submit(**laborious.form, steps=1, wait=10).json()["status"] == "successful"


def test_a_drain_does_not_wait_past_its_time(stuck):
    server, _ = stuck
    server.process.terminate()
    assert server.process.wait(5) == 0


def test_a_run_that_keeps_killing_its_worker_fails_alone(stuck, laborious):
    server, location = stuck
    other = server.submit(**laborious.form, steps=1).headers["location"]
    while server.run(location)["status"] != "failed":
        for worker in server.workers():
            if worker.memory_info().rss > 800e6:
                worker.send_signal(signal.SIGABRT)
                worker.wait(10)
        time.sleep(0.05)
    assert "died (signal: 6 (SIGABRT)" in server.run(location)["error"]
    assert server.metric("oceancast_worker_crashes_total") == 3
    assert server.run(other, wait=60)["status"] == "successful"


def test_the_same_request_gets_the_same_run(tmp_path, laborious):
    resaved = save(laborious.start.sortby("latitude", ascending=False), tmp_path / "other name.nc")
    revised = save(noisy(laborious.start, 0), tmp_path / "revised.nc")
    form, key = laborious.form | {"steps": 2, "wait": 60}, {"headers": {"Idempotency-Key": "monday"}}
    with Server(tmp_path, *laborious.options) as server:
        first = server.submit(**form).json()["id"]
        again = [server.submit(**form | change) for change in ({}, {"file": resaved}, key, key)]
        assert {(answer.status_code, answer.json()["id"]) for answer in again} == {(200, first)}
        assert [server.submit(**form | change).status_code for change in ({"steps": 3}, {"file": revised})] == [201] * 2
        assert_problem(server.submit(**form | {"steps": 4}, **key), 422, first)
        assert len(server.leftovers()) == 3

        server.client.delete(f"/v1/forecasts/{first}")
        assert server.submit(**form, **key).status_code == 201


def test_fields_go_only_when_a_retention_is_set(tmp_path, laborious):
    with Server(tmp_path, *laborious.options) as server:
        location = server.submit(**laborious.form, steps=1, wait=60).headers["location"]
    with Server(tmp_path, "--retention", "1h") as server:
        time.sleep(1.5)
        assert (server.fields(location).sizes["time"], len(list(server.data.glob("served-bundles/*")))) == (1, 3)
    with Server(tmp_path, "--retention", "1s") as server:
        wait_until(lambda: not server.leftovers() and len(list(server.data.glob("served-bundles/*"))) == 2)
        assert server.run(location)["status"] == "dismissed"


@pytest.mark.system
def test_a_full_disk_fails_one_run_clearly(tmp_path):
    start = noisy(ocean(("zos", "tos"), times=2, step=1), 0)
    form = {"model": "handmade", "file": save(start, tmp_path / "start.nc")}
    (tmp_path / "data").mkdir()
    small_disk = ("unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o size=120m none {tmp_path}/data && exec "$@"', "-")
    with Server(tmp_path, "--models", laborious_bundle(tmp_path / "model", start), under=small_disk) as server:
        assert_problem(server.submit(**form, steps=1000), 507, "MiB of disk")
        earlier = server.submit(**form, steps=2, wait=60).headers["location"]
        before, unlucky = server.fields(earlier), server.submit(**form, steps=200).headers["location"]
        assert_problem(server.submit(**form, steps=199), 429, "promised")
        server.passed(unlucky, 50)
        disk = f"/proc/{server.process.pid}/root{server.data}"
        (worker,) = server.workers()
        worker.suspend()
        wait_until(lambda: worker.status() == "stopped")
        with open(f"{disk}/filler", "wb") as filler:  # noqa: PTH123
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - 1_000_000)
        worker.resume()

        assert "the server's disk is full" in server.run(unlucky, wait=60)["error"]
        xr.testing.assert_identical(server.fields(earlier), before)
        os.remove(f"{disk}/filler")  # noqa: PTH107
        assert server.submit(**form, steps=3, wait=60).json()["status"] == "successful"


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_data_folder_of_each_version_opens_whole(tmp_path, version):
    """Each was written by the program at that version: one run that ended, and one that a kill cut short."""
    with tarfile.open(ROOT / f"tests/stores/{version}.tar.xz") as store:
        store.extractall(tmp_path, filter="data")
    start = ocean(("tos",), times=1, step=30).tos.values
    with Server(tmp_path, "--models", tmp_path / "bundle") as server:
        cut_short, ended = server.client.get("/v1/forecasts?model=handmade&start=2020-03-01").json()["forecasts"]
        for run, leads in [(ended, [1, 2, 3]), (cut_short, [1, 10_000])]:
            location = f"/v1/forecasts/{run['id']}"
            assert server.run(location, wait=60)["status"] == "successful"
            np.testing.assert_allclose(server.fields(location).tos, start + np.reshape(leads, (-1, 1, 1)), 1e-5)
