"""The plain channel attentions, which are timm's layers with the papers' settings."""

from timm.layers import SqueezeExcite
from timm.layers.cbam import CbamModule


class SE(SqueezeExcite):
    """Squeeze and excitation (Hu, Shen and Sun, 2018).

    Args:
        channels: Of the (N, C, H, W) input and output.
        reduction: By how much the MLP is narrower.
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__(channels, rd_channels=max(1, channels // reduction))


class CSE(SE):
    """Channel squeeze and excitation (Roy, Navab and Wachinger, 2018): SE that halves the width.

    Args:
        channels: Of the (N, C, H, W) input and output.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels, reduction=2)


class CBAM(CbamModule):
    """The convolutional block attention module (Woo, Park, Lee and Kweon, 2018).

    Args:
        channels: Of the (N, C, H, W) input and output.
        reduction: By how much the MLP is narrower.
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__(channels, rd_channels=max(1, channels // reduction))
