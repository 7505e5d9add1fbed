"""The attention blocks of USVS-Net, as plain ``torch.nn`` modules."""

from typing import TYPE_CHECKING, Any

from usvs_ext.nn.aspp import MECSASPP
from usvs_ext.nn.coordinate import CoordAttention
from usvs_ext.nn.gcsa import GCSA
from usvs_ext.nn.mecs import MECS, MECSBlock
from usvs_ext.nn.triplet import TripletAttention

if TYPE_CHECKING:
    from usvs_ext.nn.squeeze import CBAM, CSE, SE

__all__ = [
    "CBAM",
    "CSE",
    "GCSA",
    "MECS",
    "MECSASPP",
    "SE",
    "CoordAttention",
    "MECSBlock",
    "TripletAttention",
]


def __getattr__(name: str) -> Any:
    """SE, CSE and CBAM are timm's layers. The other blocks need only torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from usvs_ext.nn import squeeze

    return getattr(squeeze, name)
