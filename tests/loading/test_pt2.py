"""Programs from torch.export, against PyTorch's own results."""

import zipfile

import numpy as np
import pytest
from exported_programs import archived, perceptron
from onnx_models import assert_close, execute, run_layer

import autotile
from autotile.base.dtypes import F16, F32
from autotile.errors import InputError
from autotile.loading import load_files
from autotile.loading.graphs.layers import Layers
from autotile.loading.graphs.rewrites import rewrite
from autotile.loading.pt2.archive import read_program
from autotile.loading.pt2.reader import read_graph
from autotile.machine.targets import resolve_target

B3 = "ascend910b3"


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def saved(torch, path, forward, *arguments, **options):
    module = (
        forward
        if isinstance(forward, torch.nn.Module)
        else type("M", (torch.nn.Module,), {"forward": lambda _, x: forward(x)})()
    )
    torch.export.save(program := torch.export.export(module.eval(), arguments, **options), path)
    return program


def compare(torch, path, program, *arguments, dtype=F32, tolerance=1e-3):
    """Each layer gets PyTorch's tensors, and must give PyTorch's. Returns the ops."""
    tensors = {}

    class Recorder(torch.fx.Interpreter):
        def run_node(self, node):
            if isinstance(result := super().run_node(node), torch.Tensor):
                tensors[node.name] = result.detach().clone().numpy()
            return result

    state = program.state_dict | program.constants
    weights = [state[spec.target] for spec in program.graph_signature.input_specs if spec.target]
    Recorder(program.graph_module).run(*weights, *arguments)
    layers = Layers(rewrite(read_graph(read_program(path), {})), resolve_target(B3), dtype, "test")
    assert not layers.refused
    for layer in layers.found:
        tensors |= {p.value.name: p.value.array for p in layer.inputs if p.value.array is not None}
        for name, result in run_layer(layer, tensors, execute).items():
            assert_close(result, tensors.setdefault(name, result), tolerance, name)
    return [layer.workload.op for layer in layers.found]


FUNCTIONS = [
    "F.gelu(x, approximate='tanh') - F.silu(x) * F.leaky_relu(x, 0.2) + F.hardsigmoid(x)",
    "torch.add(1 - x, x.abs().sqrt(), alpha=2).clamp(min=0.5) / F.relu6(x).exp()",
    "x.masked_fill((x > 1) | ~(x != 0), -3.0).softmax(1) + torch.where(x < 0, x, 2.0)",
    "x.sum() + x.mean((0, 2), keepdim=True) + x.amax(1, True) + x.max(-1, True)[1]",
    "F.layer_norm(x, (16,)) + F.rms_norm(x, (6, 16), eps=0.1)",
    "torch.stack([x[:, -1], x[:, 2]], -1).permute(2, 0, 1)[..., 1::3].repeat(1, 2, 1)",
    "torch.cat([*x.chunk(2, -1)[::-1], x.unbind(0)[1].expand(2, 6, 16)], 2) + 1",
    "F.pad(x, (1, 2, 0, 3), value=7.0).transpose(0, 1)",
    "x.topk(3)[0] + x.gather(2, x.topk(3, largest=False)[1])",
    "x.cumsum(1).flatten()[x.argmax(1)] + x.argmin() + (x > 1).any(1)",
    "x[x[:, :1].argmin(0), x.argmax(1)[:1] - 6]",
    "x.index_copy(1, x[0, :, :1].argmax(0), x[:, :1] * 2)",
]


@pytest.mark.slow
@pytest.mark.parametrize("text", FUNCTIONS)
def test_functions_give_pytorchs_results(torch, tmp_path, text):
    forward = eval(f"lambda x: {text}", {"torch": torch, "F": torch.nn.functional})
    x = torch.randn(2, 6, 16, generator=torch.Generator().manual_seed(0))
    program = saved(torch, path := tmp_path / "m.pt2", forward, x)
    assert compare(torch, path, program, x)


@pytest.mark.slow
def test_a_convolutional_network(torch, tmp_path):
    nn, path, x = torch.nn, tmp_path / "m.pt2", torch.randn(1, 3, 18, 18)
    layers = (
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(True),
        nn.MaxPool2d(3, 2, 1),
    )
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5))
    ops = compare(torch, path, saved(torch, path, network, x), x, dtype=F16, tolerance=2e-2)
    assert ops == ["conv2d", "bias_batch_norm_relu", "max_pool2d", "global_average_pool", "matmul"]


def llama(transformers, attention):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 50}
    config = transformers.LlamaConfig(
        num_attention_heads=4, num_key_value_heads=2, use_cache=False, **sizes
    )
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)


@pytest.mark.slow
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_language_model_is_covered_whole(torch, transformers, tmp_path, attention):
    path, ids = tmp_path / "m.pt2", torch.randint(50, (2, 12))
    program = saved(torch, path, llama(transformers, attention), ids)
    assert "attention" in compare(torch, path, program, ids, dtype=F16, tolerance=2e-2)


@pytest.mark.slow
def test_open_sizes_are_ranges_until_they_are_fixed(torch, tmp_path):
    path, dim = tmp_path / "m.pt2", torch.export.Dim
    network = torch.nn.Sequential(torch.nn.Linear(64, 48), torch.nn.Softmax(-1))
    shapes = [{0: dim("batch", max=16), 1: dim("tokens", max=500)}]
    saved(torch, path, network, torch.randn(2, 9, 64), dynamic_shapes=shapes)
    product, softmax = autotile.load(path, B3)
    assert product.to_dict()["ranges"] == {"input_0_by_input_1": [1, 8000]}
    assert softmax.to_dict()["ranges"] == {"input_0": [1, 16], "input_1": [1, 500]}
    product, _ = autotile.load(path, B3, sizes={"input_0": 3, "input_1": 70})
    assert product.inputs[0].shape == (210, 64)
    with pytest.raises(InputError, match=r"named 'tokens'.*input_1"):
        autotile.load(path, B3, sizes={"tokens": 70})
    saved(torch, path, network, torch.randn(2, 9, 64), dynamic_shapes=[{1: dim("tokens")}])
    assert autotile.load(path, B3, sizes={"tokens": 70})[0].inputs[0].shape == (140, 64)


@pytest.mark.slow
def test_what_is_not_supported_is_listed(torch, tmp_path):
    saved(torch, path := tmp_path / "m.pt2", lambda x: x.sort()[0].exp(), torch.randn(4, 8))
    (model,) = load_files([path]).models
    assert ([row.op for row in model.skipped], len(model.workloads)) == (["aten.sort"], 1)


def test_equal_layers_merge_with_their_range(tmp_path):
    (path := tmp_path / "m.PT2").write_bytes(archived(perceptron(3)))
    found = [(w.op, w.count, w.to_dict()["ranges"]) for w in autotile.load(path, B3)]
    assert found == [(op, 3, {"x0_0": [1, 512]}) for op in ("matmul", "log_softmax")]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (None, "not a file from torch.export.save"),
        ({"m/data.pkl": "weights"}, "holds no exported program"),
        ({"m/models/model.json": '{"graph_module": 3}'}, "its graph is damaged"),
        ({"m/models/model.json": "{"}, "its graph is damaged"),
    ],
)
def test_other_files_are_refused(entries, message, tmp_path):
    (path := tmp_path / "m.pt2").write_bytes(np.arange(9).tobytes())
    if entries:
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in entries.items():
                archive.writestr(name, text)
    with pytest.raises(InputError, match=message):
        autotile.load(path)
