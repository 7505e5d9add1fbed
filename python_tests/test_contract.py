"""Every op behaves as torch's own do: one table of cases through each of torch's facilities."""

import ast
from pathlib import Path

import pytest
import torch
from cases import CASES, assert_near, convert, has_kernel, tensors_of
from torch.utils._python_dispatch import TorchDispatchMode

from usvs_ext import native, ops

SHAPE = (2, 8, 5, 6)
each_case = pytest.mark.parametrize("case", CASES, ids=str)
each_layout = pytest.mark.parametrize("layout", ["nchw", "channels_last"])


@pytest.fixture(autouse=True)
def exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def make(case, device, dtype=torch.float32, shape=SHAPE, layout="channels_last", learn=False):
    return convert(case.arguments(*shape), device, dtype, layout=layout, learn=learn)


def on_tensors(function, arguments):
    """The function with its settings bound."""
    settings = arguments[len(tensors_of(arguments)) :]
    return lambda *tensors: function(*tensors, *settings)


def with_gradients(case, function, arguments):
    results = function(*arguments)
    loss = sum((r * r).sum() for r in results[: case.learned])
    return *results, *torch.autograd.grad(loss, tensors_of(arguments), materialize_grads=True)


class Calls(TorchDispatchMode):
    """Records the calls that reach a back end."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.seen.append((op, args))
        return op(*args, **kwargs or {})


@each_case
def test_first_and_second_derivatives(case, real_device):
    arguments = make(case, real_device, torch.float64, (2, 4, 3, 4), "nchw", learn=True)
    arguments = [a.detach() if torch.is_tensor(a) and not a.numel() else a for a in arguments]
    function = on_tensors(lambda *a: case.ours(*a)[: case.learned], arguments)
    assert torch.autograd.gradcheck(
        function, tensors_of(arguments), fast_mode=True, nondet_tol=1e-12
    )
    assert torch.autograd.gradgradcheck(
        function, tensors_of(arguments), fast_mode=True, nondet_tol=1e-12
    )


@each_case
def test_second_derivatives_in_float32(case, real_device):
    def curvature(function):
        loss = sum((r**3).sum() for r in function(*arguments)[: case.learned])
        (slope,) = torch.autograd.grad(loss, arguments[0], create_graph=True)
        return torch.autograd.grad(
            slope.square().sum(), tensors_of(arguments), materialize_grads=True
        )

    arguments = make(case, real_device, learn=True)
    assert_near(curvature(case.ours), curvature(case.reference), 1e-3)


@each_case
@each_layout
def test_opcheck(case, real_device, layout):
    with Calls() as calls:
        with_gradients(case, case.ours, make(case, real_device, layout=layout, learn=True))
    ran = any(op.namespace == "usvs" for op, _ in calls.seen)
    assert ran or not has_kernel(case, make(case, real_device, layout=layout)[0])
    for op, args in dict(calls.seen).items():
        if op.namespace == "usvs":
            learn = "backward" not in op.name()
            fresh = [a.detach().requires_grad_(learn) if torch.is_tensor(a) else a for a in args]
            assert set(torch.library.opcheck(op, fresh).values()) == {"SUCCESS"}


def test_opcheck_of_the_integer_ops(real_device):
    images, scores = (
        torch.rand(2, 3, 20, 24).to(real_device),
        torch.randn(2, 3, 5, 6).to(real_device),
    )
    for op, args in [
        (torch.ops.usvs.slic, (images, 9)),
        (torch.ops.usvs.recolor, (scores, ops.slic(images, 9))),
        (torch.ops.usvs.resize_argmax, (scores, (20, 24))),
    ]:
        assert set(torch.library.opcheck(op.default, args).values()) == {"SUCCESS"}


@each_case
@each_layout
def test_layout_is_kept_with_no_copy(case, real_device, layout):
    arguments = make(case, real_device, layout=layout)
    x = arguments[0]
    with Calls() as calls:
        result = case.ours(*arguments)[0]
    if result.shape[2:] == x.shape[2:] and case.op != "axis_pool":
        form = torch.channels_last if layout == "channels_last" else torch.contiguous_format
        assert result.is_contiguous(memory_format=form)
    copies = torch.ops.aten.clone.default, torch.ops.aten._to_copy.default
    assert not [op for op, args in calls.seen if op in copies and args[0].numel() >= x.numel()]


@each_case
def test_autocast(case, real_device):
    arguments = make(case, real_device, learn=True)
    with torch.autocast(real_device.type, torch.bfloat16):
        found, expected = case.ours(*arguments), case.reference(*arguments)
    assert_near(found, expected, 0.03)
    if case.op != "shuffle_spatial_attention":  # whose reference ends on a product with float32
        assert [r.dtype for r in found] == [r.dtype for r in expected]
    sum(r.sum() for r in found).backward()
    assert arguments[0].grad.dtype == torch.float32


@each_case
def test_compile_with_dynamic_shapes(case, real_device):
    torch.compiler.reset()
    function = getattr(ops, case.op)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")

    def call(*arguments):
        results = compiled(*arguments)
        return (results,) if torch.is_tensor(results) else results

    for again, shape in enumerate([(6, 16, 10, 11), (5, 16, 12, 13)]):
        arguments = make(case, real_device, shape=shape, learn=True)
        with torch._dynamo.config.patch(error_on_recompile=bool(again)):
            found = with_gradients(case, call, arguments)
        assert_near(found, with_gradients(case, case.ours, arguments), 1e-5)


@each_case
def test_export(case, real_device):
    arguments = make(case, real_device)
    module = torch.nn.Module()
    module.forward = on_tensors(case.ours, arguments)
    program = torch.export.export(module, tuple(tensors_of(arguments)))
    fresh = make(case, real_device)
    assert_near(program.module()(*tensors_of(fresh)), case.ours(*fresh), 1e-6)


@each_case
@pytest.mark.parametrize("mapped", ["first", "all"])
def test_vmap(case, real_device, mapped):
    samples = [make(case, real_device) for _ in range(3)]
    function = on_tensors(case.ours, samples[0])
    stacks = [torch.stack(column, 1) for column in zip(*map(tensors_of, samples), strict=True)]
    dims = [1 if mapped == "all" or i == 0 else None for i in range(len(stacks))]
    inputs = [s if d else s[:, 0] for s, d in zip(stacks, dims, strict=True)]
    found = torch.vmap(function, tuple(dims))(*inputs)
    for i in range(3):
        expected = function(*(s[:, i if d else 0] for s, d in zip(stacks, dims, strict=True)))
        assert_near([r[i] for r in found], expected, 2e-5)


@each_case
def test_func_grad_and_jvp(case, real_device):
    x, *rest = make(case, real_device)
    tangent = torch.randn_like(x)

    def derivatives(function):
        def loss(x):
            return sum(r.square().sum() for r in function(x, *rest)[: case.learned])

        return torch.func.grad(loss)(x), torch.func.jvp(loss, (x,), (tangent,))[1]

    assert_near(derivatives(case.ours), derivatives(case.reference), 1e-3)


@each_case
def test_meta_tensors(case):
    arguments = make(case, "cpu")
    shapes = [r.shape for r in case.ours(*convert(arguments, "meta"))]
    assert shapes == [r.shape for r in case.reference(*arguments)]


@each_case
def test_deterministic_mode(case, real_device):
    arguments = make(case, real_device, shape=(3, 16, 40, 40), learn=True)
    torch.use_deterministic_algorithms(True)
    try:
        runs = [with_gradients(case, case.ours, arguments) for _ in range(2)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(map(torch.equal, *runs))


@pytest.mark.parametrize("case", [c for c in CASES if c.op != "norm_clamp"], ids=str)
def test_empty_batch(case, real_device):
    arguments = make(case, real_device, shape=(0, 8, 5, 6), learn=True)
    found = with_gradients(case, case.ours, arguments)
    assert len(found[0]) == 0
    assert not any(tensor.any() for tensor in found)


@pytest.mark.parametrize(
    "case", [c for c in CASES if len(tensors_of(c.arguments(*SHAPE))) > 1], ids=str
)
def test_a_mismatched_tensor_is_refused(case, real_device):
    arguments = make(case, real_device)
    last = len(tensors_of(arguments)) - 1
    arguments[last] = torch.cat([arguments[last]] * 2)
    with pytest.raises((ValueError, RuntimeError), match=r"shape|size|elements"):
        case.ours(*arguments)


def test_indivisible_groups_name_both_numbers():
    with pytest.raises(ValueError, match=r"10 channels .* 4 groups"):
        ops.channel_shuffle(torch.zeros(1, 10, 2, 2), 4)


def test_shuffle_worked_example(device):
    x = torch.arange(8.0, device=device).view(1, 8, 1, 1)
    assert ops.channel_shuffle(x, 4).flatten().tolist() == [0, 2, 4, 6, 1, 3, 5, 7]


@pytest.mark.parametrize("groups", [1, 2, 3, 6, 24])
@each_layout
def test_shuffle_is_torchs(device, groups, layout):
    (x,) = convert([torch.randn(2, 24, 3, 5)], device, layout=layout)
    assert torch.equal(ops.channel_shuffle(x, groups).cpu(), torch.channel_shuffle(x.cpu(), groups))


def test_public_names_are_torch_ops():
    x = torch.randn(1, 4, 3, 3)
    assert torch.equal(torch.ops.usvs.median_pool(x), torch.ops.usvs.mean_max_median_pool(x)[2])
    arguments = next(c for c in CASES if c.op == "shuffle_spatial_attention").arguments(*SHAPE)
    assert torch.equal(
        torch.ops.usvs.shuffle_spatial_attention(*arguments[:5]),
        ops.shuffle_spatial_attention(*arguments),
    )


@each_case
def test_use_twins_keeps_every_kernel_out(case):
    with ops.use_twins(), Calls() as calls:
        case.ours(*make(case, "cpu"))
    assert {op.namespace for op, _ in calls.seen} <= {"aten", "prim"}


def test_the_stub_names_what_the_module_has():
    stub = ast.parse(Path(native.__file__).parent.with_name("_C.pyi").read_text()).body
    names = {
        node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "cuda")
        for node in stub
    }
    present = {name for name in vars(native._C) if not name.startswith("_")}
    assert names == present - {*native._C.instruction_sets} | {"cuda"}
