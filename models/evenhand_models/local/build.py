"""Writing a Hugging Face model as ONNX with 8-bit weights, with ONNX Runtime's own tools."""

import gc
import io
import logging
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime_genai.models import builder

OPTIONS = ["prune_lm_head=true", "windowed_kv_cache=false", "hf_token=false"]
# Each run of 32 weights or inputs has its own scale, so an outlier spoils few others, and no other reply.
ROUNDING = {"bits": 8, "block_size": 32, "is_symmetric": True, "accuracy_level": 4}


class _SmolLM3(builder.SmolLM3Model):  # type: ignore[misc]
    """The builder's own class fails on the layers that have no rotary embedding."""

    def make_attention_qk_rope(self, layer_id: int, **options: Any) -> Any:
        return (
            super().make_attention_qk_rope(layer_id, **options) if self.no_rope_layers[layer_id] else ("", "")
        )


builder.SmolLM3Model = _SmolLM3


def build(source: Path, folder: Path) -> None:
    """Write `model.onnx` and `genai_config.json`. The builder's errors have no class of their own."""
    # Both tools report every node, some of them as harmless errors.
    logging.disable(logging.ERROR)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            # The builder could round too, but would hold the whole model in memory at 32 bits to do it.
            settings = (None, str(source), str(folder), "fp32", "cpu", str(folder / "scratch"))
            builder.create_model(*settings, **builder.parse_extra_options(*settings, OPTIONS))
            gc.collect()
            with chdir(folder):
                _round()
    finally:
        logging.disable(logging.NOTSET)


def _round() -> None:
    """Round the model in the working folder, which is where the quantizer looks for each weight in turn."""
    quantizer = MatMulNBitsQuantizer(onnx.load("model.onnx", load_external_data=False), **ROUNDING)
    quantizer.process()
    rounded = quantizer.model.model
    onnx.load_external_data_for_model(rounded, ".")
    Path("model.onnx.data").unlink()
    onnx.save(rounded, "model.onnx", save_as_external_data=True, location="model.onnx.data")
