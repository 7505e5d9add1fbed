"""The attention blocks of USVS-Net, as plain ``torch.nn`` modules."""

from usvs_ext.nn.aspp import MECSASPP
from usvs_ext.nn.coordinate import CoordAttention
from usvs_ext.nn.gcsa import GCSA
from usvs_ext.nn.mecs import MECS, MECSBlock
from usvs_ext.nn.squeeze import CBAM, CSE, SE
from usvs_ext.nn.triplet import TripletAttention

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
