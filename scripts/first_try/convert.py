"""Write SmolLM3's published weights as a 4-bit GGUF file, which Ollama can serve.

Ollama cannot import this architecture, and llama.cpp's converter needs PyTorch, a download of
several GB. Usage: convert.py WEIGHTS_FOLDER OUTPUT.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3


def describe_network(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")  # llama.cpp's name for this way of splitting words
    writer.add_token_list([tokens[id][0] for id in range(len(tokens))])
    writer.add_token_types([tokens[id][1] for id in range(len(tokens))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def interleave_rotary_halves(weight: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates neighbouring rows of a head, where the published weights pair halves."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_weight(
    writer: gguf.GGUFWriter, name: str, weight: np.ndarray, config: dict[str, int]
) -> None:
    if weight.ndim == 1:
        writer.add_tensor(name, weight)
        return
    if name.endswith("attn_q.weight"):
        weight = interleave_rotary_halves(weight, config["num_attention_heads"])
    if name.endswith("attn_k.weight"):
        weight = interleave_rotary_halves(weight, config["num_key_value_heads"])
    # These are small or lose the most when rounded, so they keep 8 bits.
    delicate = name.endswith(("token_embd.weight", "attn_k.weight", "attn_v.weight"))
    kind = gguf.GGMLQuantizationType.Q8_0 if delicate else gguf.GGMLQuantizationType.Q4_0
    writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    shards = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"]
    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    for done, (name, shard) in enumerate(shards.items(), 1):
        with safe_open(folder / shard, "numpy") as file:
            weight = file.get_tensor(name).astype(np.float32)
        add_weight(writer, names.get_name(name, try_suffixes=[".weight"]), weight, config)
        print(f"\r  {100 * done // len(shards)}%", end="", flush=True)
    print()
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
