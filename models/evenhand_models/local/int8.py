"""8-bit linear layers, for x86 CPUs.

Language models have a few activations hundreds of times larger than the rest, and rounding to their scale
wipes the rest out. Rotating inputs and weights by the same Hadamard matrix leaves the product as it was and
spreads each outlier over its block. Each token has its own scale, so no reply depends on its batch's range.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 64
# Without VNNI the kernel adds pairs of products in 16 bits, which 8-bit inputs could overflow.
INPUT_LEVELS = 63
WEIGHT_LEVELS = 127
ROTATION = torch.tensor(hadamard(BLOCK), dtype=torch.float32) / BLOCK**0.5


def _rotated(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows, rotated block by block, and the largest magnitude in each."""
    rotated = (rows.reshape(-1, BLOCK) @ ROTATION).view(rows.shape)
    peak = torch.maximum(rotated.amax(-1, keepdim=True), -rotated.amin(-1, keepdim=True))
    return rotated, peak.clamp_min_(1e-12)


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, peak = _rotated(linear.weight.detach().float())
        zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = torch.quantize_per_channel(weight, peak[:, 0] / WEIGHT_LEVELS, zeros, 0, torch.qint8)
        self.packed = torch.ops.quantized.linear_prepack(rounded, None)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        rotated, peak = _rotated(inputs)
        outputs: Tensor = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(
            rotated.div_(peak), 1 / INPUT_LEVELS, INPUT_LEVELS + 1, self.packed
        ).mul_(peak)
        return outputs if self.bias is None else outputs.add_(self.bias)


def quantize(model: nn.Module) -> bool:
    """Swap the model's linear layers for 8-bit ones, in place. False where this CPU has no kernel."""
    if "fbgemm" not in torch.backends.quantized.supported_engines:
        return False
    torch.backends.quantized.engine = "fbgemm"
    places = [
        (parent, name)
        for parent in model.modules()
        for name, child in parent.named_children()
        if isinstance(child, nn.Linear) and child.in_features % BLOCK == 0
    ]

    def swap(place: tuple[nn.Module, str]) -> None:
        setattr(*place, Int8Linear(getattr(*place)))

    with warnings.catch_warnings(), ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
        # Deprecated, but twice as fast on small batches as its successor. pyproject.toml caps torch.
        warnings.filterwarnings("ignore", "torch.quantize_per_tensor")
        list(pool.map(swap, places))
    return True
