"""A copy of a bundle whose matrix products have less precision, with what that costs in skill."""

import argparse
import json
import shutil
from pathlib import Path

import onnx
import pandas as pd
from onnx import TensorProto, helper

from oceancast.bundle import staged, write_manifest
from oceancast.errors import UserError
from oceancast.program import run_program

SHIPPED = Path(__file__).with_name("bundles")


def run(arguments: argparse.Namespace) -> None:
    original = arguments.bundle if arguments.bundle.is_dir() else SHIPPED / arguments.bundle
    if not (original / "manifest.json").is_file():
        raise UserError(f"{arguments.bundle} is neither a bundle's folder nor a shipped model")
    manifest = json.loads((original / "manifest.json").read_text())
    if "reduction" in manifest:
        raise UserError(f"{arguments.bundle} is already in {manifest['reduction']['precision']}; start from float32")
    if (arguments.precision, arguments.provider) == ("tf32", "cpu"):
        raise UserError("only a GPU has tf32, so its cost cannot be measured on the CPU")

    with staged(arguments.output) as bundle:
        files = [*manifest.pop("checksums")]
        for name in files + ["sample.nc"] * (original / "sample.nc").exists():
            (bundle / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original / name, bundle / name)
        if arguments.precision == "float16" and not sum(map(halve_products, bundle.rglob("*.onnx"))):
            raise UserError(f"{arguments.bundle} has no product with a matrix of weights")

        full = errors_of(original, arguments, bundle.with_name("full.csv"))
        if (reached := full.index.unique("lead").max()) < manifest["horizon"]:
            raise UserError(f"the archive scores only {reached} of the {manifest['horizon']} leads; start earlier")
        variables = ", ".join(full.index.unique("variable"))
        hindcast = f"a hindcast of {variables} from {arguments.first} to {arguments.last} on {arguments.provider}"
        reduction = {"precision": arguments.precision, "rmse_ratio": 1.0, "measured_on": hindcast}
        manifest |= {"name": f"{manifest['name']}-{arguments.precision}", "reduction": reduction}
        write_manifest(bundle, manifest, files)
        ratio = (errors_of(bundle, arguments, bundle.with_name("reduced.csv")) / full).max()
        write_manifest(bundle, manifest | {"reduction": reduction | {"rmse_ratio": ratio}}, files)
    print(f"wrote {arguments.output}: {manifest['name']} has up to {ratio:.6f} of float32's RMSE in {hindcast}")


def errors_of(bundle: Path, arguments: argparse.Namespace, table: Path) -> "pd.Series[float]":
    """The global RMSE, by variable, depth and lead."""
    model = ("--model", bundle.resolve(), "--allow-untrained", "--provider", arguments.provider)
    starts = ("--from", arguments.first, "--to", arguments.last, "--every", arguments.every)
    run_program("hindcast", *model, *starts, "--output", table, *arguments.files, failure="the hindcast failed")
    name = json.loads((bundle / "manifest.json").read_text())["name"]
    scores = pd.read_csv(table, dtype={"model": str}).query("region == 'global' and metric == 'rmse' and season.isna()")
    return scores[scores.model == name].set_index(["variable", "depth", "lead"]).value


def halve_products(path: Path) -> int:
    """Returns how many. Physical units, norms and sums over regions would lose too much, or overflow, and are left."""
    model = onnx.load(path, load_external_data=False)
    matrices = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 2}
    nodes, count = [], 0
    for node in model.graph.node:
        if node.op_type != "Gemm" and not (node.op_type == "MatMul" and node.input[1] in matrices):
            nodes.append(node)
            continue
        result, count = node.output[0], count + 1
        for number, operand in enumerate(filter(None, node.input[:])):
            node.input[number] = f"{result} half {number}"
            nodes.append(helper.make_node("Cast", [operand], [node.input[number]], to=TensorProto.FLOAT16))
        node.output[0] = f"{result} half"
        nodes += [node, helper.make_node("Cast", node.output, [result], to=TensorProto.FLOAT)]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    onnx.save(model, path)
    return count
