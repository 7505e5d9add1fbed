"""The native resize, against torch's and Pillow's."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.inference.stages import prepare
from usvs_ext.models.inputs import Preparation


@settings(max_examples=12)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(32, 90), st.integers(32, 90))
def test_it_is_the_rule_that_training_uses(cpu_device, height, width, rows, columns):
    frame = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    info = ModelInfo(size=(rows, columns))
    found, level = prepare(frame, info), 1 / 255 / min(info.std)
    assert np.abs(found - Preparation(info)(torch.from_numpy(frame)).numpy()).max() < 1.1 * level
    red = Image.fromarray(frame[..., 0].astype(np.float32)).resize((columns, rows), Image.BILINEAR)
    np.testing.assert_allclose(found[0, 0], (np.array(red) / 255 - 0.485) / 0.229, atol=1e-4)
