"""Writes a SmolLM2 model in llama.cpp's format, with 8-bit weights: `python make_gguf.py OUT [MODEL]`."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = sys.argv[2] if len(sys.argv) > 2 else "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_json(name):
    return json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())


def weights():
    """Each tensor by name, as float32. NumPy has no bfloat16, which is the upper half of a float32."""
    file = np.memmap(hf_hub_download(MODEL, "model.safetensors"), mode="r")
    start = 8 + int.from_bytes(file[:8], "little")
    index = json.loads(bytes(file[8:start]))
    index.pop("__metadata__", None)
    for name, entry in index.items():
        assert entry["dtype"] == "BF16", entry
        halves = np.array(file[start:][slice(*entry["data_offsets"])]).view("<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def paired(rows, head_size):
    """Transformers rotates a head's row i with row i + half, and llama.cpp each row with its neighbour."""
    within_head = np.arange(head_size).reshape(2, -1).ravel(order="F")
    return rows[np.add.outer(np.arange(0, len(rows), head_size), within_head).ravel()]


def describe_model(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def describe_tokenizer(writer, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(vocabulary))]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])


def main(path):
    config = read_json("config.json")
    writer = gguf.GGUFWriter(path, "llama")
    describe_model(writer, config)
    describe_tokenizer(writer, read_json("tokenizer.json"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in weights():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = paired(tensor, config["hidden_size"] // config["num_attention_heads"])
        name = names.get_name(name, try_suffixes=[".weight"])
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
