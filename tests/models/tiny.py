"""A tiny, untrained, real language model, made on the spot."""

import subprocess
import sys

_MAKE = """
import sys, torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from evenhand_trainer.generator.prompts import written_prompts

words = Tokenizer(models.BPE())
words.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
words.decoder = decoders.ByteLevel()
alphabet = pre_tokenizers.ByteLevel.alphabet()
trainer = trainers.BpeTrainer(vocab_size=2500, special_tokens=["<|end|>"], initial_alphabet=alphabet)
words.train_from_iterator([f"Re {row.topic}: {row.prompt}" for row in written_prompts()], trainer)
tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<|end|>")
tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant:"
torch.manual_seed(0)
model = LlamaForCausalLM(LlamaConfig(
    vocab_size=len(tokenizer), hidden_size=64, intermediate_size=128, num_hidden_layers=2,
    num_attention_heads=2, max_position_embeddings=256, eos_token_id=0, bos_token_id=0,
    initializer_range=0.05,
))
# Settings that `generate` would apply, and that PPO must not sample under.
model.generation_config.update(do_sample=True, top_k=2, min_length=20)
model.save_pretrained(sys.argv[1])
tokenizer.save_pretrained(sys.argv[1])
"""


def make_tiny_model(folder):
    """In a child process, since the tests' own process may hold FAISS."""
    subprocess.run([sys.executable, "-c", _MAKE, str(folder)], check=True, capture_output=True)
    return str(folder)
