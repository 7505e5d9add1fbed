"""USVS-Net: a light DeepLabV3+ with attention in its neck and decoder."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from usvs_ext.core.errors import InputError
from usvs_ext.models.network import Network, upsample
from usvs_ext.nn import CBAM, CSE, GCSA, MECS, MECSASPP, SE, CoordAttention, TripletAttention
from usvs_ext.nn.layers import CBL, SeparableCBL

Block = Callable[[int], nn.Module]
BLOCKS: dict[str, Block] = {
    "gcsa": GCSA,
    "coordinate": CoordAttention,
    "mecs": MECS,
    "cse": CSE,
    "triplet": lambda channels: TripletAttention(),
}
STAND_INS: dict[str, Block] = {"off": nn.Identity, "se": SE, "cbam": CBAM}


class GatedDecoder(nn.Module):
    """Joins the deep map with the stride-4 one, which the deep map gates."""

    def __init__(self, low_channels: int, width: int, excite: Block, attention: Block) -> None:
        super().__init__()
        self.low = CBL(low_channels, width)
        self.cse = excite(width)
        self.gate = CBL(2 * width, width)
        self.fuse = SeparableCBL(3 * width, width)
        self.attention = attention(width)

    def forward(self, low: Tensor, deep: Tensor) -> Tensor:
        low = self.low(low)
        deep = upsample(deep, low.shape[2:])
        gated = low * self.gate(torch.cat([self.cse(deep), low], dim=1)).sigmoid()
        return self.attention(self.fuse(torch.cat([low, gated, deep], dim=1)) + low)


class USVSNet(Network):
    """USVS-Net, from normalised (N, 3, H, W) pictures to (N, num_classes, H, W) logits.

    Args:
        num_classes: From 2 to 255.
        encoder: ``mobilenetv2``, ``resnet101``, ``xception``, or another name of timm's.
        pretrained: Whether the encoder starts from ImageNet's weights, which timm downloads.
        **switches: Any of ``gcsa``, ``coordinate``, ``mecs``, ``cse`` and ``triplet``, as ``"on"``,
            ``"off"``, ``"se"`` or ``"cbam"``.
    """

    pyramid_width = 128
    decoder_width = 48

    def __init__(
        self,
        num_classes: int = 3,
        pretrained: bool = False,
        encoder: str = "mobilenetv2",
        **switches: str,
    ) -> None:
        for name, choice in switches.items():
            if name not in BLOCKS or choice not in ("on", *STAND_INS):
                raise InputError(
                    f"can't set {name}={choice}: the blocks are {', '.join(BLOCKS)}, "
                    f"and each is on, {', '.join(STAND_INS)}"
                )
        super().__init__(encoder, pretrained)
        self.build_head(num_classes, switches)

    def build_head(self, num_classes: int, switches: dict[str, str]) -> None:
        """Make everything that follows the encoder."""
        blocks = {
            name: STAND_INS.get(switches.get(name, "on"), own) for name, own in BLOCKS.items()
        }
        self.neck = nn.Sequential(
            blocks["gcsa"](self.deep_channels),
            blocks["coordinate"](self.deep_channels),
            MECSASPP(self.deep_channels, self.pyramid_width, attention=blocks["mecs"]),
            SeparableCBL(self.pyramid_width, self.decoder_width),
        )
        self.decoder = GatedDecoder(
            self.low_channels, self.decoder_width, blocks["cse"], blocks["triplet"]
        )
        self.classifier = nn.Conv2d(self.decoder_width, num_classes, 1)
