"""torch on the CPU, with our own kernels inside the network."""

from pathlib import Path

from usvs_ext.engines.engine import Engine, Floats


def open_torch(path: Path) -> Engine:
    """The network in a ``.safetensors`` file, in float32."""
    import torch

    from usvs_ext.models import fold_for_inference, load_model, read_model_info

    model = fold_for_inference(load_model(path)).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def run(x: Floats) -> Floats:
        return model.scores(torch.from_numpy(x)).contiguous().numpy()

    return Engine(read_model_info(path), run)
