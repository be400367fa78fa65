"""8-bit linear layers for x86 CPUs, on oneDNN's kernel.

Language models have a few activations hundreds of times larger than the rest, and rounding to their scale
wipes the rest out. Rotating inputs and weights by the same Hadamard matrix leaves the product as it was and
spreads each outlier over its block. Each token has its own scale, so no reply depends on its batch's range.
"""

from collections.abc import Sequence

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 64
# Without VNNI the kernel adds pairs of products in 16 bits, which 8-bit inputs could overflow.
INPUT_LEVELS = 63
WEIGHT_LEVELS = 127
ROTATION = torch.tensor(hadamard(BLOCK), dtype=torch.float32) / BLOCK**0.5
# The layers of each group read the same input. One larger product costs less than several small ones.
FUSED = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
# Without VNNI, oneDNN packs the weights again at every call, which up to this many rows cannot repay.
FEW_ROWS = 0 if any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni"))) else 4

_ZERO_POINT = INPUT_LEVELS + 1
# The cast to a byte rounds down, so a half is added.
_OFFSET = torch.tensor(_ZERO_POINT + 0.5)


def _rotated(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The rows as a matrix, rotated block by block, and the largest magnitude in each."""
    rotated = rows.reshape(-1, BLOCK).mm(ROTATION).view(-1, rows.shape[-1])
    return rotated, rotated.abs().amax(1, keepdim=True).clamp_min_(1e-12)


class Product:
    """Multiplies one input by the weights of several layers at once, and hands each layer its part."""

    def __init__(self, linears: Sequence[nn.Linear]) -> None:
        weight, peak = _rotated(torch.cat([linear.weight.detach() for linear in linears]).float())
        self._scales = peak[:, 0] / WEIGHT_LEVELS
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)
        rounded = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._plain = (rounded, torch.ones(len(weight), dtype=torch.bfloat16)) if FEW_ROWS else None
        self._widths = [linear.out_features for linear in linears]
        self._waiting: dict[int, tuple[Tensor, Tensor]] = {}

    def part(self, place: int, inputs: Tensor) -> Tensor:
        known, outputs = self._waiting.pop(place, (None, inputs))
        if known is inputs:
            return outputs
        outputs = self._multiply(inputs).view(*inputs.shape[:-1], -1)
        if len(self._widths) == 1:
            return outputs
        parts = outputs.split_with_sizes(self._widths, -1)
        self._waiting = {other: (inputs, part) for other, part in enumerate(parts) if other != place}
        return parts[place]

    def _multiply(self, inputs: Tensor) -> Tensor:
        rotated, peak = _rotated(inputs)
        if self._plain and len(peak) <= FEW_ROWS:
            levels = rotated.mul_(INPUT_LEVELS / peak).round_().bfloat16()
            return torch._weight_int8pack_mm(levels, *self._plain) * (self._scales * peak / INPUT_LEVELS)
        levels = torch.addcdiv(_OFFSET, rotated, peak, value=INPUT_LEVELS, out=rotated).byte()
        weights = self._packed, self._scales, self._zero_points
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1 / INPUT_LEVELS, _ZERO_POINT, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs.mul_(peak)


class Int8Linear(nn.Module):
    def __init__(self, product: Product, place: int, bias: Tensor | None) -> None:
        super().__init__()
        self._product, self._place, self.bias = product, place, bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self._product.part(self._place, inputs)
        return outputs if self.bias is None else outputs + self.bias


def quantize(model: nn.Module) -> bool:
    """Swap the model's linear layers for 8-bit ones, in place. False where this CPU has no kernel."""
    if not torch.cpu.get_capabilities().get("avx2"):
        return False
    for parent in [module for module in model.modules() if not isinstance(module, nn.Linear)]:
        linears = {
            name: child
            for name, child in parent.named_children()
            if isinstance(child, nn.Linear) and child.in_features % BLOCK == 0
        }
        groups: list[Sequence[str]] = [names for names in FUSED if linears.keys() >= set(names)]
        groups += [[name] for name in linears if not any(name in names for names in groups)]
        for names in groups:
            product = Product([linears[name] for name in names])
            for place, name in enumerate(names):
                setattr(parent, name, Int8Linear(product, place, linears[name].bias))
    return True
