"""Knowing when a layer must be called, and not just have its weights read."""

from torch import Tensor, nn


def has_hooks(*layers: nn.Module) -> bool:
    """Whether any has a hook. Pruning and spectral norm use one to remake the weight."""
    for layer in layers:
        if layer._forward_pre_hooks or layer._forward_hooks or layer._backward_hooks:
            return True
    return False


def weights_and_biases(*layers: nn.Module) -> list[Tensor | None]:
    """Each one's weight and then its bias. A wrapper, such as an adapter, gives None for both."""
    found: list[Tensor | None] = []
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            found += layer.weight, layer.bias
        else:
            found += None, None
    return found


def fixed_statistics(norm: nn.Module) -> tuple[Tensor | None, ...]:
    """The mean, variance, weight and bias of a plain BatchNorm in inference; else four Nones."""
    if type(norm) is not nn.BatchNorm2d or norm.training or has_hooks(norm):
        return (None,) * 4
    return norm.running_mean, norm.running_var, norm.weight, norm.bias
