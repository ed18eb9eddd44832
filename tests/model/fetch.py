"""Downloads SmolLM2-135M-Instruct, and writes it to the given path in the format that llama.cpp reads."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
WEIGHTS = "model.safetensors"


def add_settings(writer: gguf.GGUFWriter, config: dict, tokenizer: dict, template: str) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def add_weights(writer: gguf.GGUFWriter, config: dict, file: bytes) -> None:
    start = 8 + int.from_bytes(file[:8], "little")
    index = json.loads(file[8:start])
    index.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in index.items():
        low, high = tensor["data_offsets"]
        # The weights are bfloat16, which is the upper half of a float32.
        halves = np.frombuffer(file[start + low : start + high], "<u2").astype(np.uint32)
        weights = (halves << 16).view(np.float32).reshape(tensor["shape"])
        # llama.cpp rotates adjacent pairs, and the original rotates the two halves of a head.
        if heads := head_counts.get(name.split(".")[-2]):
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        own_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(own_name, weights.astype(np.float16) if weights.ndim == 2 else weights)


def main(target: Path) -> None:
    folder = Path(snapshot_download(MODEL, allow_patterns=[*SETTINGS, WEIGHTS]))
    config, tokenizer, chat = (json.loads((folder / name).read_bytes()) for name in SETTINGS)
    unfinished = target.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    add_settings(writer, config, tokenizer, chat["chat_template"])
    add_weights(writer, config, (folder / WEIGHTS).read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


main(Path(sys.argv[1]))
