"""The reference of SLIC, in the same integer arithmetic as the kernels. See csrc/slic/slic.h."""

import torch
from torch import Tensor

from usvs_ext.core.slic_plan import SlicPlan, plan_slic

RGB_TO_XYZ = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)
AROUND = torch.cartesian_prod(*[torch.arange(-1, 2)] * 2).roll(-4, 0)
"""The steps to a 3×3's places, in reading order from the middle one. The first wins a tie."""


def slic(
    images: Tensor, n_segments: int = 2000, compactness: float = 10.0, max_num_iter: int = 10
) -> Tensor:
    """See ``ops.slic``. CPU tensors only."""
    if images.is_floating_point():
        images = (images.float() * 255).round()
    plan = plan_slic(images.shape[2], images.shape[3], n_segments, compactness, max_num_iter)
    labels = torch.empty(images.shape[0], *images.shape[2:], dtype=torch.int32)
    for out, image in zip(labels, images, strict=True):
        lab = to_lab(image.expand(3, -1, -1).permute(1, 2, 0))
        out[:] = _connect(*_cluster(lab, plan), plan.min_size)
    return labels


def to_lab(rgb: Tensor) -> Tensor:
    """(…, 3) levels of 0–255 as L, a + 128 and b + 128, in quarter units."""
    coded = rgb.double() / 255
    linear = torch.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
    matrix = torch.tensor(RGB_TO_XYZ, dtype=torch.float64)
    parts = linear[..., None, :] * matrix / matrix.sum(1, keepdim=True) * 4095 * 16 + 8 / 3
    t = ((parts + 0.5).long().sum(-1) >> 4).double() / 4095
    curve = torch.where(t > 0.008856, t ** (1 / 3), 7.787 * t + 16 / 116)
    fx, fy, fz = (2000 * curve + 0.5).long().unbind(-1)
    lightness = ((fy * 15204 + 32768) >> 16) - 64
    return torch.stack([lightness, fx - fy + 512, (((fy - fz) * 26214 + 32768) >> 16) + 512], -1)


def _cluster(lab: Tensor, plan: SlicPlan) -> tuple[Tensor, Tensor]:
    """Each pixel's nearest centre after the last round, and the centres' colours."""
    size, grid = torch.tensor(lab.shape[:2]), torch.tensor([plan.rows, plan.columns])
    places = torch.cartesian_prod(*map(torch.arange, lab.shape[:2]))
    cells = torch.cartesian_prod(torch.arange(plan.rows), torch.arange(plan.columns))
    starts, ends = -(-cells * size // grid), -(-(cells + 1) * size // grid)
    points = torch.cat([4 * lab.flatten(0, 1), places * plan.scale >> 16], 1)

    seeds = (starts + ends - 1) // 2
    roomy = (ends - starts >= 5).all(1)
    y, x = (seeds[roomy, None] + AROUND).unbind(-1)
    gradient = ((lab[y, x - 1] - lab[y, x + 1]) ** 2 + (lab[y - 1, x] - lab[y + 1, x]) ** 2).sum(-1)
    seeds[roomy] += AROUND[gradient.argmin(1)]
    centres = points[seeds[:, 0] * size[1] + seeds[:, 1]]

    near = (places * grid // size)[:, None] + AROUND
    exists = ((near >= 0) & (near < grid)).all(-1)
    candidates = (near[..., 0] * plan.columns + near[..., 1]) * exists

    def nearest() -> Tensor:
        distance = ((points[:, None] - centres[candidates]) ** 2).sum(-1) >> 4
        return candidates.gather(1, distance.masked_fill(~exists, 1 << 40).argmin(1, True))[:, 0]

    tallest = -(-lab.shape[0] // plan.rows)
    step = max(min(-(-tallest // 4), 6), -(-tallest // 8))
    row_in_cell = places[:, 0] - starts[candidates[:, 0], 0]
    terms = torch.cat([lab.flatten(0, 1), places, torch.ones_like(places[:, :1])], 1)
    for round_ in range(plan.rounds - 1):
        seen = row_in_cell % step == (round_ * 40503 + 32768) % 65536 * step >> 16
        sums = terms.new_zeros(len(cells), 6).index_add_(0, nearest()[seen], terms[seen])
        count = sums[:, 5:]
        inverse = (1 << 40) // count.clamp(min=1)
        color = (sums[:, :3] * inverse + (1 << 37)) >> 38
        place = starts * 256 + ((sums[:, 3:5] - starts * count) * inverse >> 32)
        centres = torch.where(count > 0, torch.cat([color, place * plan.scale >> 24], 1), centres)
    return nearest().view(lab.shape[:2]), centres[:, :3]


def _connect(cells: Tensor, colors: Tensor, min_size: int) -> Tensor:
    """Name each piece by its first pixel, merge the small ones and number the rest."""
    width = cells.shape[1]
    index = torch.arange(cells.numel()).view_as(cells)
    beside, below = cells[:, 1:] == cells[:, :-1], cells[1:] == cells[:-1]
    a = torch.cat([index[:, 1:][beside], index[1:][below]])
    b = torch.cat([index[:, :-1][beside], index[:-1][below]])
    index, cells = index.flatten(), cells.flatten()
    first = index.clone()
    while (first[a] != first[b]).any():
        first = first.scatter_reduce(0, a, first[b], "amin").scatter_reduce(0, b, first[a], "amin")
        first = first[first]

    small = (torch.bincount(first, minlength=len(first)) < min_size)[first]
    right = index[index % width > 0]
    own, other = torch.cat([right, right - 1]), torch.cat([right - 1, right])
    keys = ((colors[cells[own]] - colors[cells[other]]) ** 2).sum(1) << 32 | first[other]
    offered = small[own] & ~small[other]
    earlier = first[(index - torch.where(index % width > 0, 1, width)).clamp(min=0)]
    best = torch.where(small, earlier, index).scatter_reduce(
        0, first[own][offered], keys[offered], "amin", include_self=False
    )
    owner = (best & 0xFFFFFFFF)[first]
    while (owner[owner] != owner).any():
        owner = owner[owner]
    return owner.unique(return_inverse=True)[1].view(-1, width)
