"""The CUDA kernels of a fused network, against torch's own layers in float64."""

import math

import pytest
import torch
import torch.nn.functional as F
from cases import LAYOUTS, TOLERANCES, assert_near, convert

from usvs_ext import native
from usvs_ext.ops.launch import launch

LINEAR = (-math.inf, math.inf)
DENSE = {  # the input's shape, outputs, filter size, stride, dilation
    "pointwise": ((2, 24, 5, 7), 40, (1, 1), 1, 1),
    "deep, so that warps share a tile": ((1, 296, 3, 6), 33, (1, 1), 1, 1),
    "deep, with many tiles": ((1, 72, 20, 30), 8, (1, 1), 1, 1),
    "stem": ((1, 3, 9, 12), 32, (3, 3), 2, 1),
    "column": ((1, 40, 6, 5), 16, (7, 1), 1, 1),
    "row": ((2, 16, 3, 9), 3, (1, 7), 1, 1),
    "dilated": ((1, 10, 8, 8), 10, (3, 3), 1, 3),
    "one pixel": ((1, 32, 1, 1), 16, (1, 1), 1, 1),
}


def dense(x, weight, bias, out, clamp=LINEAR, stride=1, dilation=1, **ending):
    sigmoid, groups = ending.get("sigmoid", False), ending.get("groups", 1)
    settings = native._C.LayerSettings(stride, dilation, *clamp, sigmoid, groups)
    launch("dense_layer", x, weight, bias, settings, ending.get("operands", (None,) * 3), out)
    return out


def wide(tensors):
    return convert(tensors, "cpu", torch.float64)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", DENSE)
def test_dense_layer(gpu_device, name, dtype):
    shape, outputs, size, stride, dilation = DENSE[name]
    weight = torch.randn(outputs, shape[1], *size) / math.sqrt(shape[1] * math.prod(size))
    padding = [side // 2 * dilation for side in size]
    for layout in ("channels_last", "nchw", "sliced_channels_last"):
        given = [torch.randn(shape), weight, torch.randn(outputs)]
        given = convert(given, gpu_device, dtype, layout=layout)
        expected = F.conv2d(*wide(given), stride, padding, dilation).clamp(0, 1.5)
        (out,) = convert([expected * math.nan], gpu_device, dtype, layout=layout)
        dense(*given, out, (0, 1.5), stride, dilation)
        assert_near([out], [expected], TOLERANCES[dtype])


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize("layout", ["channels_last", "nchw"])
def test_a_dense_layer_gates_shuffles_and_adds(gpu_device, groups, layout):
    shapes = (2, 8, 3, 7), (44, 8, 1, 1), (44,), (2, 44, 3, 7), (2, 44, 1, 1), (2, 44, 3, 7)
    given = convert(map(torch.randn, shapes), gpu_device, layout=layout)
    x, weight, bias, factor, gate, addend = wide(given)
    gated = F.conv2d(x, weight, bias).relu().sigmoid() * factor * gate
    operands = given[3], given[4].expand(2, 44, 3, 7), given[5]
    ending = {"sigmoid": True, "groups": groups, "operands": operands}
    found = dense(*given[:3], torch.empty_like(given[3]), (0, math.inf), **ending)
    assert_near([found], [torch.channel_shuffle(gated, groups) + addend], 2e-5)


def as_halves(device, *tensors):
    return convert(tensors, device, torch.float16, layout="channels_last")


def depthwise(x, weight, bias, stride=1, dilation=1):
    out = LAYOUTS["channels_last"](x[..., ::stride, ::stride] * math.nan)
    weight = weight.permute(1, 2, 3, 0).contiguous().permute(0, 3, 1, 2)
    settings = native._C.LayerSettings(stride, dilation, 0, 6, False, 1)
    launch("depthwise_layer", x, weight, bias[None], settings, out)
    return out


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 6)])
def test_depthwise_layer(gpu_device, stride, dilation):
    given = as_halves(gpu_device, *map(torch.randn, [(2, 24, 9, 14), (24, 1, 3, 3), (24,)]))
    expected = F.relu6(F.conv2d(*wide(given), stride, dilation, dilation, groups=24))
    assert_near([depthwise(*given, stride, dilation)], [expected], 1e-3)


def test_a_clamp_does_not_hide_nan(gpu_device):
    x, square, taps, bias = as_halves(
        gpu_device, *map(torch.ones, [(1, 8, 4, 4), (8, 8, 1, 1), (8, 1, 3, 3), (8,)])
    )
    x[0, 0, 0, 0] = math.nan
    assert dense(x, square, bias, torch.empty_like(x), (0, 6)).isnan().sum() == 8
    assert depthwise(x, taps, bias).isnan().sum() == 4


@pytest.mark.parametrize("size", [(10, 14), (20, 27), (5, 7), (3, 2)], ids=str)
def test_upsample_writes_only_its_own_channels(gpu_device, size):
    x, joined = as_halves(gpu_device, torch.randn(2, 16, 5, 7), torch.zeros(2, 32, *size))
    launch("upsample", x, joined[:, 8:24])
    expected = F.pad(F.interpolate(*wide([x]), size, mode="bilinear"), (0, 0, 0, 0, 8, 8))
    assert_near([joined], [expected], 1e-3)


@pytest.mark.parametrize("size", [(32, 48), (101, 77), (9, 200)], ids=str)
def test_resize_frame(gpu_device, size):
    frame = torch.randint(256, (1, *size, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
    gain, offset = torch.rand(2, 3, 1, 1, dtype=torch.float64)
    (image,) = convert([torch.zeros(1, 3, 32, 48)], gpu_device, layout="channels_last")
    launch(
        "resize_frame", frame.to(gpu_device), torch.cat([gain, offset]).flatten().tolist(), image
    )
    expected = F.interpolate(frame.double(), (32, 48), mode="bilinear", antialias=True)
    assert_near([image], [expected * gain + offset], 2e-5)
