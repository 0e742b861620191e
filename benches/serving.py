"""Servers on loopback, ours and the peers'."""

import re
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import httpx
import psutil

from measure import PROGRAM, Cost, timed


class Client(httpx.Client):
    def __init__(self, address: str, server: int) -> None:
        super().__init__(base_url=f"http://{address}", timeout=None, trust_env=False)
        self.server = psutil.Process(server)

    def answers(self, probe: str) -> bool:
        try:
            return self.get(probe).raise_for_status().is_success
        except httpx.ConnectError:
            return False

    def cost(self, seconds: float) -> Cost:
        """With the peak so far of the server and its workers."""
        processes = [self.server, *self.server.children(recursive=True)]
        statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
        return Cost(seconds, sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e9)

    def post_form(self, route: str, form: Mapping[str, object]) -> httpx.Response:
        fields = {name: (None, str(value)) for name, value in form.items()}
        return self.post(route, files=fields, headers={"Prefer": "wait=600"}).raise_for_status()

    def start_run(self, form: Mapping[str, object]) -> str:
        """Its route, once it has succeeded."""
        run = self.post_form("/v1/forecasts", form).json()
        if run["status"] != "successful":
            raise RuntimeError(f"the run is {run['status']}: {run.get('error')}")
        return f"/v1/forecasts/{run['id']}"

    def download(self, route: str, output: Path) -> None:
        with self.stream("GET", route) as response, output.open("wb") as file:
            file.writelines(response.raise_for_status().iter_raw())

    def forecast(self, form: Mapping[str, object], output: Path) -> Cost:
        """From the request to the last byte of NetCDF. The run is then deleted, so that the next is computed too."""
        routes: list[str] = []

        def fetch() -> None:
            routes.append(self.start_run(form))
            self.download(f"{routes[0]}/fields", output)

        cost = self.cost(timed(fetch).seconds)
        self.delete(routes[0]).raise_for_status()
        return cost


@contextmanager
def listening(*command: object, probe: str) -> Iterator[Client]:
    """Runs the command with a free address as its last argument, until `probe` answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with subprocess.Popen([*map(str, command), address], stderr=subprocess.DEVNULL) as server:
        try:
            with Client(address, server.pid) as client:
                while not client.answers(probe):
                    if server.poll() is not None:
                        raise RuntimeError(f"{command} ended with {server.returncode}")
                    time.sleep(0.05)
                yield client
        finally:
            server.terminate()


def serving(folder: Path, *options: object) -> AbstractContextManager[Client]:
    """Our server, which may read `folder` and keeps its data there."""
    places = ("--data-dir", folder / "server", "--allow-input", folder)
    return listening(PROGRAM, "serve", *places, *options, "--listen", probe="/readyz")
