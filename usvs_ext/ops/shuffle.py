"""Channel shuffle, alone and fused with a sigmoid gate."""

from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops.launch import launch, must_be_plain
from usvs_ext.ops.registry import define, register_autograd, register_batching, register_gradient
from usvs_ext.ops.tensors import check_beside, check_map, empty_map, promote


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Interleave groups of channels: output ``groups·j + g`` is input ``g·C/groups + j``.

    Args:
        x: (N, C, H, W), of any float type and strides.
        groups: A divisor of C.

    Returns:
        A tensor like ``x``.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    if must_be_plain():
        return reference.channel_shuffle(x, groups)
    return _shuffle(x, groups)


def shuffle_gate(x: Tensor, logits: Tensor, groups: int = 1) -> Tensor:
    """``channel_shuffle(x * sigmoid(logits), groups)`` in one pass, which stores no gate.

    Args:
        x: (N, C, H, W), of any float type and strides.
        logits: Of the same shape.
        groups: A divisor of C. With 1, nothing is shuffled.

    Returns:
        A tensor like ``x``.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    x, logits = promote(x, logits)
    if must_be_plain():
        return reference.shuffle_gate(x, logits, groups)
    return _gate(x, logits, groups)


def check_groups(x: Tensor, groups: int) -> None:
    """Refuse a tensor that can't be shuffled in this many groups."""
    check_map(x)
    if groups < 1 or x.shape[1] % groups:
        raise ValueError(f"{x.shape[1]} channels can't be divided into {groups} groups")


def _allocate(x: Tensor, groups: int) -> Tensor:
    check_groups(x, groups)
    return empty_map(x)


def _allocate_gated(x: Tensor, logits: Tensor, groups: int) -> Tensor:
    check_beside(x, logits, x.shape, "logits")
    return _allocate(x, groups)


def _allocate_gradients(grad: Tensor, x: Tensor, logits: Tensor, groups: int) -> tuple[Tensor, ...]:
    check_beside(x, grad, x.shape, "grad")
    return _allocate_gated(x, logits, groups), empty_map(x)


_shuffle = define(
    "channel_shuffle(Tensor x, SymInt groups) -> Tensor",
    _allocate,
    lambda out, *args: launch("channel_shuffle", *args, out),
)
register_autograd(
    _shuffle,
    lambda ctx, grad: (_shuffle(grad, max(1, grad.shape[1] // ctx.groups)), None),
    lambda ctx, inputs, output: setattr(ctx, "groups", inputs[1]),
)
register_batching(_shuffle)

_gate = define(
    "shuffle_gate(Tensor x, Tensor logits, int groups) -> Tensor",
    _allocate_gated,
    lambda out, *args: launch("shuffle_gate", *args, out),
)
_gate_backward = define(
    "_shuffle_gate_backward(Tensor grad, Tensor x, Tensor logits, int groups) -> (Tensor, Tensor)",
    _allocate_gradients,
    lambda out, *args: launch("shuffle_gate_backward", *args, *out),
)
register_gradient(_gate, lambda grads, *args: _gate_backward(*grads, *args), reference.shuffle_gate)
register_batching(_gate, 2)
