"""Knowing when a layer must be called, and not just have its weights read."""

from torch import nn


def has_hooks(*layers: nn.Module) -> bool:
    """Whether any has a hook. Pruning and spectral norm use one to remake the weight."""
    for layer in layers:
        if layer._forward_pre_hooks or layer._forward_hooks or layer._backward_hooks:
            return True
    return False
