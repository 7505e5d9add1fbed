"""The blocks and the network in plain torch, written straight from the papers' equations.

They share no code with the package and have its checkpoint keys. Tests use them as independent
answers, and benchmarks as the peer.
"""

import timm
import torch
import torch.nn.functional as F
from torch import nn

STRIPS = [(1, 7), (7, 1), (1, 11), (11, 1), (1, 21), (21, 1)]


def pool(x):
    median = x.flatten(2).median(2).values[..., None, None]
    return F.adaptive_avg_pool2d(x, 1), x.amax((2, 3), keepdim=True), median


def depthwise(c, size):
    return nn.Conv2d(c, c, size, padding=(size[0] // 2, size[1] // 2), groups=c)


class Gate(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2d(c, c // 4, 1), nn.Conv2d(c // 4, c, 1)

    def forward(self, x):
        return sum(self.fc2(self.fc1(pooled).relu()).sigmoid() for pooled in pool(x))


def attend(x, gate, local, strips, project):
    a = x * gate(x)
    b = local(a)
    first, *others = (strip(b) for strip in strips)
    return project(sum(others, first)) * a


class MECS(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.gate, self.local = Gate(c), depthwise(c, (5, 5))
        self.strips = nn.ModuleList(depthwise(c, size) for size in STRIPS)
        self.project = nn.Conv2d(c, c, 1)

    def forward(self, x):
        return attend(x, self.gate, self.local, self.strips, self.project)


class MECSBlock(nn.Module):
    def __init__(self, c, same):
        super().__init__()
        self.channel_attention, self.initial_depth_conv = Gate(c), depthwise(c, (5, 5))
        self.depth_convs = nn.ModuleList(depthwise(c, size) for size in STRIPS)
        self.pointwise_conv = nn.Conv2d(c, same, 1)

    def forward(self, x):
        mix = self.pointwise_conv
        parts = self.channel_attention, self.initial_depth_conv, self.depth_convs, mix
        return mix(attend(F.gelu(mix(x)), *parts))


class GCSA(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.channel_attention = nn.Sequential(
            nn.Linear(c, c // 4), nn.ReLU(True), nn.Linear(c // 4, c)
        )
        self.spatial_attention = nn.Sequential(
            *(nn.Conv2d(c, c // 4, 7, padding=3), nn.BatchNorm2d(c // 4), nn.ReLU(True)),
            *(nn.Conv2d(c // 4, c, 7, padding=3), nn.BatchNorm2d(c)),
        )

    def forward(self, x):
        a = x * self.channel_attention(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).sigmoid()
        if a.is_contiguous():
            s = a.unflatten(1, (4, -1)).transpose(1, 2).flatten(1, 2)
        else:  # the same, keeping channels-last
            s = a.movedim(1, 3).unflatten(3, (4, -1)).mT.flatten(3).movedim(3, 1)
        return s * self.spatial_attention(s).sigmoid()


class CoordAttention(nn.Module):
    def __init__(self, c):
        super().__init__()
        hidden = max(8, c // 32)
        self.conv1, self.bn1 = nn.Conv2d(c, hidden, 1), nn.BatchNorm2d(hidden)
        self.conv_h, self.conv_w = nn.Conv2d(hidden, c, 1), nn.Conv2d(hidden, c, 1)

    def forward(self, x):
        means = torch.cat([x.mean(3), x.mean(2)], 2)[..., None]
        rows, columns = F.hardswish(self.bn1(self.conv1(means))).split(x.shape[2:], 2)
        return x * self.conv_h(rows).sigmoid() * self.conv_w(columns).sigmoid().mT


class TripletAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1))
            for _ in "CHW"
        )

    def forward(self, x):
        a, b, c = (
            x * gate(torch.stack([x.amax(axis), x.mean(axis)], 1)).sigmoid().movedim(1, axis)
            for axis, gate in enumerate(self.gates, 1)
        )
        return (a + b + c) / 3


def cbl(inputs, outputs, size=1, rate=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, size, 1, rate * (size // 2), rate, groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True))


def separable(inputs, outputs, rate=1):
    return nn.Sequential(cbl(inputs, inputs, 3, rate, inputs), cbl(inputs, outputs))


class MECSASPP(nn.Module):
    def __init__(self, inputs, c=128):
        super().__init__()
        atrous = [nn.Sequential(separable(inputs, c, rate), MECS(c)) for rate in (6, 12, 18)]
        self.branches = nn.ModuleList([cbl(inputs, c), *atrous])
        self.pooled, self.project = nn.Conv2d(inputs, c, 1), cbl(5 * c, c)

    def forward(self, x):
        maps = [branch(x) for branch in self.branches]
        pooled = self.pooled(x.mean((2, 3), keepdim=True)).relu()
        return self.project(torch.cat([*maps, torch.zeros_like(maps[0]) + pooled], 1))


class USVSNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = timm.create_model(
            "mobilenetv2_100", features_only=True, output_stride=16, out_indices=(1, 4)
        )
        self.neck = nn.Sequential(GCSA(320), CoordAttention(320), MECSASPP(320), separable(128, 48))
        self.low = cbl(24, 48)
        self.cse = nn.Sequential(
            nn.Conv2d(48, 24, 1), nn.ReLU(), nn.Conv2d(24, 48, 1), nn.Sigmoid()
        )
        self.gate, self.fuse, self.triplet = cbl(96, 48), separable(144, 48), TripletAttention()
        self.classifier = nn.Conv2d(48, 3, 1)

    def forward(self, images):
        low, deep = self.encoder(images)
        low = self.low(low)
        deep = F.interpolate(self.neck(deep), low.shape[2:], mode="bilinear")
        excited = deep * self.cse(deep.mean((2, 3), keepdim=True))
        gated = low * self.gate(torch.cat([excited, low], 1)).sigmoid()
        fused = self.triplet(self.fuse(torch.cat([low, gated, deep], 1)) + low)
        return F.interpolate(self.classifier(fused).contiguous(), images.shape[2:], mode="bilinear")


def copy_weights(target, source):
    """For the network and its pyramid, whose keys differ from the package's but not their order."""
    target.load_state_dict(
        dict(zip(target.state_dict(), source.state_dict().values(), strict=True))
    )
    return target
