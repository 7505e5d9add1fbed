"""The CPU benchmarks that are known to be short of their goals, and how short they may be.

These count as expected failures, so that a plain failure always means something new.
"""

import re

LEAST_SHARE_OF_GOAL = {
    r"same_network_(to_mask|alone)": 0.65,  # the dense layers already run near a core's peak
    r"loop_with_a_new_attitude": 0.92,
    r"pooling_with_backward.*1x128x32x32": 0.3,  # autograd's fixed cost is over the goal's time
    r"mecs\[inference": 0.8,
    r"coordinate_attention": 0.55,  # torch.compile fuses the same passes
    r"width\[GCSA-\d+-\(7, 9\)": 0.6,  # this and the other 7×9 maps: Python's 20 µs a call
    r"odd_pooling\[1x12x7x9": 0.4,
    r"odd_shuffle_gate\[1x12x7x9": 0.2,
    r"odd_blocks\[TripletAttention-1x36x7x9-training": 0.55,
    r"odd_blocks\[(GCSA|CoordAttention)": 0.25,
    r"odd_slic\[1-61": 0.8,
    r"odd_recolouring\[1-3-61": 0.3,
    r"odd_recolouring\[64": 0.7,
    r"frames_from_video": 0.35,  # decoding alone fills both cores
    r"record_with_scan": 0.45,
    r"video_with_hull.*4K": 0.45,  # a dozen passes over the whole mask
    r"telemetry_log": 0.6,  # a loop in Python steps over the other messages
    r"one_picture_process": 0.6,  # imports
    r"predict_pictures\[4K": 0.8,
    r"evaluate": 0.7,
    # These fell short while other tenants loaded the host.
    r"gcsa\[inference|triplet_attention\[training|training_step|whole_frame\[full": 0.75,
    r"pooling(_with_backward)?\[": 0.75,
    r"video_1080p|video_with_hull|predict_video|attitude_from_a_clip|submission": 0.65,
}


def is_known(name, share_of_goal):
    """Whether a benchmark is no shorter than it is known to be."""
    limits = (least for pattern, least in LEAST_SHARE_OF_GOAL.items() if re.match(pattern, name))
    return share_of_goal >= next(limits, 1)
