"""The blocks are drop-ins for their plain-torch forms, in everything that users do with modules."""

import copy
import pickle

import onnxruntime
import plain
import pytest
import torch
from cases import LAYOUTS, TF32_TOLERANCE, TOLERANCES, assert_near
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parametrize, prune

from usvs_ext import nn, ops
from usvs_ext.models import fold_for_inference
from usvs_ext.ops import whole_block

C = 32
BLOCKS = {
    "MECS": (C,),
    "MECSBlock": (C, C),
    "GCSA": (C,),
    "CoordAttention": (C,),
    "TripletAttention": (),
}
each_block = pytest.mark.parametrize("name", BLOCKS)


@pytest.fixture(autouse=True)
def exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def pair(name, device="cpu"):
    """Ours, loaded strictly from a plain block that has seen some data."""
    theirs, ours = (getattr(module, name)(*BLOCKS[name]) for module in (plain, nn))
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.dim() == 1)
        theirs(2 * sample() + 1)
    ours.load_state_dict(theirs.state_dict(), strict=True)
    return ours.to(device), theirs.to(device)


def sample(device="cpu", shape=(3, C, 9, 14), layout="channels_last"):
    return LAYOUTS[layout](torch.randn(shape, device=device))


def step(block, x):
    """The output, the gradients, and the statistics afterwards."""
    x = x.detach().requires_grad_()
    y = block(x)
    return [
        y,
        *torch.autograd.grad(y.sin().mean() * 100, [x, *block.parameters()]),
        *block.buffers(),
    ]


@each_block
@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize("layout", ["nchw", "channels_last", "sliced"])
def test_same_as_plain(name, real_device, training, layout):
    ours, theirs = (block.train(training) for block in pair(name, real_device))
    x = sample(real_device, layout=layout)
    found = step(ours, x)
    assert_near(found, step(theirs, x), 3e-4)
    assert layout == "sliced" or found[0].stride() == x.stride()


@each_block
@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [(torch.float64, 1e-10), (torch.float16, 0.01), (torch.bfloat16, 0.06)],
    ids=str,
)
def test_other_types(name, real_device, dtype, tolerance):
    ours, theirs = pair(name, real_device)
    x = sample(real_device).to(dtype)
    found = step(ours.to(dtype), x)
    assert found[0].dtype == dtype
    assert_near(found[:1], [theirs.double()(x.double())], tolerance)


@each_block
def test_every_cpu_back_end(name, cpu_device):
    ours, theirs = pair(name)
    for layout in ("nchw", "sliced_channels_last"):
        x = sample(layout=layout)
        assert_near(step(ours.train(), x), step(theirs.train(), x), 3e-4)
        with torch.no_grad():
            assert_near([ours.eval()(x)], [theirs.eval()(x)], 1e-4)


@pytest.mark.parametrize("name", ["MECS", "MECSBlock", "GCSA"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layout", ["nchw", "channels_last", "sliced"])
@torch.no_grad()
def test_inference_on_cuda_is_one_call(name, gpu_device, monkeypatch, dtype, layout):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with ops.use_twins():
        ours, theirs = (block.eval() for block in pair(name))
    if layout == "channels_last":
        ours.to(memory_format=torch.channels_last)
    kernels, launch = [], whole_block.launch
    monkeypatch.setattr(whole_block, "launch", lambda *a: kernels.append(a[0]) or launch(*a))
    x = sample(gpu_device, (2, C, 9, 14), layout).to(dtype)
    expected = theirs.double()(x.cpu().double())
    tolerance = TF32_TOLERANCE if (name, dtype) == ("GCSA", torch.float32) else TOLERANCES[dtype]
    for block in (fold_for_inference(ours), ours):
        assert_near([block.to(gpu_device, dtype)(x)], [expected], tolerance)
    assert kernels == [name[:4].lower()] * 2


@pytest.mark.parametrize("name", ["MECS", "GCSA"])
@torch.no_grad()
def test_a_changed_block_on_cuda_runs_layer_by_layer(name, gpu_device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    x = sample(gpu_device, (1, C, 5, 6))
    changes = (
        lambda layer: layer.register_forward_hook(lambda layer, given, result: 2 * result),
        lambda layer: parametrize.register_parametrization(layer, "weight", torch.nn.Tanhshrink()),
    )
    for change in changes:
        blocks = [block.eval() for block in pair(name, gpu_device)]
        for block in blocks:
            change(block.local if name == "MECS" else block.channel_attention[2])
        assert_near(*([block(x)] for block in blocks), TF32_TOLERANCE)


@each_block
def test_first_and_second_derivatives(name):
    block, x = pair(name)[0].double(), sample(shape=(2, C, 3, 4)).double().requires_grad_()
    assert torch.autograd.gradcheck(block, x, fast_mode=True)
    assert torch.autograd.gradgradcheck(block, x, fast_mode=True)


@each_block
def test_autocast(name, real_device):
    ours, theirs = pair(name, real_device)
    x = sample(real_device)
    with torch.autocast(real_device.type, torch.bfloat16):
        found, expected = step(ours, x), theirs(x)
    assert found[0].dtype == expected.dtype
    assert_near(found[:1], [expected], 0.05)


@each_block
@pytest.mark.parametrize(
    "shape", [(2, C, 1, 1), (1, C, 1, 9), (1, C, 40, 1), (0, C, 4, 4)], ids=str
)
def test_degenerate_shapes(name, shape):
    ours, theirs = (block.eval() for block in pair(name))
    x = sample(shape=shape)
    assert_near([ours(x)], [theirs(x)], 1e-4)


def test_the_two_forms_of_mecs_do_not_load_as_each_other():
    assert not nn.MECS(C).state_dict().keys() & nn.MECSBlock(C, C).state_dict().keys()


@each_block
@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_changed_weights_take_effect_at_once(name, compiled):
    torch.compiler.reset()
    ours, theirs = (block.eval() for block in pair(name))
    run = torch.compile(ours, fullgraph=True, backend="aot_eager") if compiled else ours
    x, other = sample(), pair(name)[1].state_dict()

    def write_through_data(block):
        for tensor in block.state_dict().values():
            tensor.data += 0.01 if tensor.is_floating_point() else 0

    def learn(block):
        block(x).square().mean().backward()
        torch.optim.SGD(block.parameters(), lr=0.1).step()

    for change in (id, write_through_data, learn, lambda block: block.load_state_dict(other)):
        change(ours), change(theirs)
        with torch.no_grad():
            assert_near([run(x)], [theirs(x)], 1e-4)


@each_block
def test_pruned_layers_go_on_learning(name):
    blocks, x = pair(name), sample()
    for block in blocks:
        for layer in block.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                prune.l1_unstructured(layer, "weight", 0.3)
        optimizer = torch.optim.SGD(block.parameters(), lr=0.1)
        for _ in range(2):
            block(x).square().mean().backward()
            optimizer.step()
    with torch.no_grad():
        assert_near(*([block.eval()(x)] for block in blocks), 1e-4)


@pytest.mark.filterwarnings("ignore")
def test_gcsa_exports_with_dynamic_axes(tmp_path):
    block, axes = pair("GCSA")[0].eval(), {"x": {0: "n", 2: "h", 3: "w"}}
    torch.onnx.export(
        block,
        (sample(layout="nchw"),),
        tmp_path / "a.onnx",
        input_names=["x"],
        dynamic_axes=axes,
        dynamo=False,
    )
    x = torch.randn(1, C, 5, 6)
    (found,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"x": x.numpy()})
    assert_near([torch.from_numpy(found)], [block(x)], 1e-4)


def users_network():
    blocks = [pair(name)[0] for name in BLOCKS]
    rest = nn.SE(C), nn.CSE(C), nn.CBAM(C), nn.MECSASPP(C, 16)
    return torch.nn.Sequential(torch.nn.Conv2d(3, C, 3), *blocks, *rest)


def test_a_users_network_compiles_to_native_code_with_dynamic_shapes(real_device):
    torch.compiler.reset()
    eager = torch.nn.Sequential(
        *(pair(name, real_device)[0] for name in ("MECS", "GCSA", "TripletAttention"))
    )
    compiled = torch.compile(copy.deepcopy(eager), fullgraph=True, dynamic=True)
    for shape in [(3, C, 9, 14), (4, C, 12, 10)]:
        x = sample(real_device, shape)
        assert_near(step(compiled, x), step(eager, x), 1e-3)


@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_a_users_network_exports_to_onnx(dynamo, tmp_path):
    network, x = users_network().eval(), sample(shape=(2, 3, 12, 16))
    torch.onnx.export(network, (x,), tmp_path / "net.onnx", dynamo=dynamo)
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    x = torch.randn_like(x)
    (found,) = session.run(None, {session.get_inputs()[0].name: x.contiguous().numpy()})
    assert_near([torch.from_numpy(found)], [network(x)], 1e-4)


@pytest.mark.filterwarnings("ignore")
def test_a_users_network_can_be_copied_exported_and_folded(real_device):
    network, x = users_network().to(real_device).eval(), sample(real_device, (2, 3, 12, 16))
    copies = [
        copy.deepcopy(network),
        pickle.loads(pickle.dumps(network)),
        torch.export.export(network, (x,)).module(),
        torch.jit.trace(network, x),
        fold_for_inference(network),
    ]
    x = torch.randn_like(x)
    assert_near([other(x) for other in copies], [network(x)] * len(copies), 1e-4)


def test_folding_leaves_a_users_own_layers_right():
    class Parallel(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = torch.nn.Conv2d(C, C, 1), torch.nn.BatchNorm2d(C)

        def forward(self, x):
            return self.conv(self.norm(x))

    network, x = Parallel(), sample()
    network(3 * x + 1)
    assert_near([fold_for_inference(network)(x)], [network.eval()(x)], 1e-5)


def test_distributed_data_parallel(tmp_path):
    network, x = users_network(), sample(shape=(2, 3, 12, 16))
    expected = copy.deepcopy(network)
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", world_size=1, rank=0)
    try:
        wrapped = DistributedDataParallel(network)
        for _ in range(2):  # the second step raises if a parameter got no gradient in the first
            wrapped(x).square().mean().backward()
            expected(x).square().mean().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_near(*([p.grad for p in net.parameters()] for net in (network, expected)), 1e-5)


def test_bad_channel_counts_are_named():
    with pytest.raises(ValueError, match=r"30 channels .* 4 groups"):
        nn.GCSA(30)
    with pytest.raises(ValueError, match="must be equal"):
        nn.MECSBlock(8, 16)
