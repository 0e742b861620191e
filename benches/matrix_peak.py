"""Prints the FLOP/s of ONNX Runtime's single-precision matrix product on all cores, at its best size."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

WIDTH, SECONDS = 512, 3


def rate(rows: int, threads: int) -> float:
    header = '<ir_version: 10, opset_import: ["": 20]>'
    model = parser.parse_model(f"{header} product (float[{rows}, {WIDTH}] x) => (y) {{ y = MatMul(x, weights) }}")
    values, weights = (np.random.default_rng(0).standard_normal((size, WIDTH), np.float32) for size in (rows, WIDTH))
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, moments = onnxruntime.InferenceSession(model.SerializeToString(), options), [time.perf_counter()]
    while moments[-1] < moments[0] + SECONDS:
        session.run(None, {"x": values})
        moments.append(time.perf_counter())
    return 2 * rows * WIDTH**2 / statistics.median(np.diff(moments).tolist())


if __name__ == "__main__":
    onnxruntime.disable_telemetry_events()
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        print(max(sum(pool.map(rate, [480] * cores, [1] * cores)), rate(2048 * cores, cores)))
