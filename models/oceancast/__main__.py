"""`python -m oceancast train | export | import | reduce`"""

import argparse
import sys
from pathlib import Path
from pkgutil import resolve_name

from oceancast.errors import UserError


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("recipe", type=Path, help="a TOML file")
    shared.add_argument("--archive", type=Path, required=True, help="from `oceancast prepare`")
    shared.add_argument("--mesh", type=Path, help="from `oceancast mesh`, for OceanLight")
    top = argparse.ArgumentParser(prog="python -m oceancast", description="Train, export and import networks.")
    commands = top.add_subparsers(required=True)

    command = commands.add_parser("train", parents=[shared], help="train a network, or resume its training")
    command.add_argument("--output", type=Path, required=True, help="the folder for the checkpoint and the log")
    command.add_argument("--refit", action="store_true", help="train on the validation dates too")
    command.add_argument("--stop-after", type=int, metavar="STEP", help="save and stop at this step")
    command.set_defaults(run="oceancast.commands:train", extra="train")

    command = commands.add_parser("export", parents=[shared], help="write a bundle, and check it against PyTorch")
    command.add_argument("--output", type=Path, required=True, help="the bundle's folder")
    weights = command.add_mutually_exclusive_group(required=True)
    weights.add_argument("--checkpoint", type=Path, metavar="FOLDER", help="the --output of `train`")
    weights.add_argument("--untrained", action="store_true", help="random weights, marked as such")
    command.set_defaults(run="oceancast.commands:export", extra="train")

    command = commands.add_parser("import", help="wrap ONNX files as a bundle, and try it")
    command.add_argument("description", help="a TOML file, or a ready one: wenhai or xihe")
    command.add_argument("sample", nargs="+", metavar="FILE", help="a state on the model's grid, and any forcing")
    command.add_argument("--output", type=Path, required=True, help="the bundle's folder")
    command.add_argument(
        "--folder", type=Path, help="where the description's files are [default: beside it; for a ready one, here]"
    )
    command.add_argument("--start", metavar="DATE", help="the trial's start [default: the last that the sample allows]")
    reading = command.add_argument_group("reading the sample, as for `oceancast prepare`")
    reading.add_argument("--grid", metavar="GRID")
    reading.add_argument("--map", action="append", default=[], metavar="VARIABLE=NAME")
    reading.add_argument("--units", action="append", default=[], metavar="VARIABLE=UNITS")
    reading.add_argument("--assume-date", metavar="DATE")
    reading.add_argument("--partial", action="store_true")
    command.set_defaults(run="oceancast.importing.command:run", extra="import")

    command = commands.add_parser("reduce", help="copy a bundle in less precision, and measure the cost in skill")
    command.add_argument("bundle", type=Path, help="its folder, or a shipped model's name")
    command.add_argument("files", nargs="+", metavar="FILE", help="an archive, as for `oceancast hindcast`")
    command.add_argument("--precision", choices=["tf32", "float16"], required=True, help="of the matrix products")
    command.add_argument("--from", dest="first", required=True, metavar="DATE", help="the first start")
    command.add_argument("--to", dest="last", required=True, metavar="DATE", help="the last start")
    command.add_argument("--every", default="1", metavar="N", help="days or months between starts")
    command.add_argument("--provider", choices=["cuda", "cpu"], default="cuda", help="where to measure")
    command.add_argument("--output", type=Path, required=True, help="the new bundle's folder")
    command.set_defaults(run="oceancast.reduction:run", extra="import")
    return top


if __name__ == "__main__":
    parsed = parser().parse_args()
    try:
        # Each command loads only its own packages, so importing needs no PyTorch.
        resolve_name(parsed.run)(parsed)
    except ModuleNotFoundError as missing:
        sys.exit(f"error: {missing}; this command needs Oceancast's [{parsed.extra}] extra")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
