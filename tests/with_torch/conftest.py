import os

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def save_model(tiny_model, tmp_path_factory):
    """Saves an untrained model of some family, and returns its folder."""
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 128, "intermediate_size": 128}
    sizes |= {"num_hidden_layers": 4, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}
    sizes |= {"max_position_embeddings": 256, "initializer_range": 0.12}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}

    def save(family="llama", folder=None, seed=0, **settings):
        torch.manual_seed(seed)
        folder = folder or tmp_path_factory.mktemp(family)
        config = AutoConfig.for_model(family, **sizes | settings)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return save
