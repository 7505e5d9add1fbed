"""What torch is doing round a call. torch has no public way to ask this.

These private calls keep results right: without them a kernel would read a fake tensor's memory, or
give a derivative of 0. test_contract.py fails if one of them changes its meaning.
"""

from typing import Any

import torch
from torch import Tensor
from torch._C import _dispatch_isTensorSubclassLike, _functorch
from torch.autograd import forward_ad
from torch.overrides import has_torch_function


def is_ordinary(args: tuple[Any, ...]) -> bool:
    """Whether the tensors in ``args`` are just memory, with nothing tracing or wrapping them."""
    if torch.compiler.is_compiling() or has_torch_function(args) or torch.jit.is_tracing():
        return False
    for a in args:
        if isinstance(a, Tensor) and (
            _dispatch_isTensorSubclassLike(a) or a.is_neg() or not (a.is_cpu or a.is_cuda)
        ):
            return False
    return not torch._C._are_functorch_transforms_active()


def is_differentiating_functionally() -> bool:
    """Whether ``torch.func.grad`` or forward-mode derivatives are at work."""
    if forward_ad._current_level >= 0:
        return True
    if not torch._C._are_functorch_transforms_active():
        return False
    return torch.compiler.is_compiling() or any(
        layer.key() != _functorch.TransformType.Vmap for layer in _functorch.get_interpreter_stack()
    )
