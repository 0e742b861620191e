"""Each node that we export has a CUDA kernel, for one without sends its tensors to the CPU and back in each step."""

import tomllib

import onnx
import pytest

import stand_ins
import tiny
from oceancast.archive import Archive
from oceancast.export import write_bundle
from oceancast.networks import build_network
from oceancast.recipe import Recipe
from support import ROOT, SHIPPED, python_m

CUDA = tomllib.loads((ROOT / "tests/cuda_kernels.toml").read_text())


def has_kernel(node, types):
    if node.domain or node.op_type not in CUDA["kernels"]:
        return False
    kernel, schema = CUDA["kernels"][node.op_type], onnx.defs.get_schema(node.op_type, CUDA["opset"])
    allowed = kernel if isinstance(kernel, dict) else {"T": kernel}
    tensors = [*zip(node.input, schema.inputs, strict=False), *zip(node.output, schema.outputs, strict=False)]
    bound = [(types[name], formal.type_str) for name, formal in tensors if name and formal.type_str in allowed]
    return bool(bound) and all(element in allowed[parameter].split() for element, parameter in bound)


def without_kernel(model):
    """Each such operator, with the types of its inputs."""
    assert {own.domain: own.version for own in model.opset_import}[""] == CUDA["opset"]
    graph = onnx.shape_inference.infer_shapes(model).graph
    codes = {own.name: own.type.tensor_type.elem_type for own in [*graph.input, *graph.value_info, *graph.output]}
    codes |= {own.name: own.data_type for own in graph.initializer}
    types = {name: onnx.TensorProto.DataType.Name(code).lower() for name, code in codes.items()}
    return {
        f"{node.op_type}({', '.join(types[name] for name in node.input if name)})"
        for node in graph.node
        if not has_kernel(node, types)
    }


def assert_kernels(*files):
    assert files
    found = {file.name: without_kernel(onnx.load(file, load_external_data=False)) for file in files}
    lacking = {name: operators for name, operators in found.items() if operators}
    assert not lacking, "avoid the operator, or add it to cuda_kernels.toml if the source named there has its kernel"


@pytest.mark.parametrize("bundle", sorted(SHIPPED.parent.iterdir()), ids=lambda bundle: bundle.name)
def test_a_shipped_bundle_has_its_kernels(bundle):
    assert_kernels(*bundle.glob("*.onnx"))


def test_oceanmoe_with_forcing_has_its_kernels(climate, tmp_path):
    settings = {"variables": ["thetao"], "optional": [], "depths": [1], "heads": [1], "experts": 2}
    network, _ = tiny.build(climate, **settings)
    write_bundle(tiny.recipe(**settings), network, None, tmp_path / "bundle")
    assert_kernels(*tmp_path.glob("bundle/*.onnx"))


def test_extrapolation_has_its_kernels(world, tmp_path):
    training = {"steps": 1, "learning_rate": 0}
    recipe = Recipe(name="random", description="", data="", network={"kind": "extrapolation"}, training=training)
    write_bundle(recipe, build_network(recipe, Archive(world.archive).domain, None), None, tmp_path / "bundle")
    assert_kernels(*tmp_path.glob("bundle/*.onnx"))


@pytest.mark.parametrize("name", ["wenhai", "xihe"])
def test_the_graphs_around_an_imported_model_have_their_kernels(name, tmp_path):
    model, bundle = getattr(stand_ins, name)(tmp_path), tmp_path / "bundle"
    python_m("oceancast", "import", name, "--folder", tmp_path, "--output", bundle, *model.inputs)
    assert_kernels(bundle / "before.onnx", bundle / "after.onnx")


@pytest.mark.parametrize(
    ("node", "lacking"),
    [
        ("Where(mask, x, x)", set()),
        ("Where(mask, mask, mask)", {"Where(bool, bool, bool)"}),
        ("Tan(x)", {"Tan(float)"}),
    ],
)
def test_a_lacking_operator_or_type_is_noticed(node, lacking):
    header = f'<ir_version: 10, opset_import: ["": {CUDA["opset"]}]>'
    model = onnx.parser.parse_model(f"{header} graph (bool[2] mask, float[2] x) => (y) {{ y = {node} }}")
    assert without_kernel(model) == lacking
