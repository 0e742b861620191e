"""A network behind FastAPI. Usage: script_server.py NETWORK BUNDLE ADDRESS"""

import sys
from functools import cache
from pathlib import Path

from fastapi import FastAPI, Response, UploadFile

from forked import serve_on_each_core
from script_networks import NETWORKS, compressed


def serve(kind: str, bundle: str, address: str) -> None:
    """It checks nothing and keeps nothing, and answers with the file."""
    app, network = FastAPI(), cache(lambda: NETWORKS[kind](Path(bundle), threads=1))

    @app.post("/forecast")
    async def answer(file: UploadFile) -> Response:
        fields = network().forecast(network().read(await file.read()))
        return Response(bytes(compressed(fields).to_netcdf(engine="netcdf4")))

    serve_on_each_core(app, address)


if __name__ == "__main__":
    serve(*sys.argv[1:])
