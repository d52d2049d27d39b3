"""A real llama-server on a free loopback port, with a SmolLM2 model converted from its Hugging Face weights.

To serve one until Ctrl-C: .venv/bin/python tests/support/llama_server.py HuggingFaceTB/SmolLM2-360M-Instruct
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf
import httpx2
import numpy as np
import pytest
from hub_models import download, model_folder
from needs import program
from ports import free_port

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def tensors(path):
    """Each bfloat16 tensor of a safetensors file, as float32."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16"
            begin, end = entry["data_offsets"]
            halves = data[start + begin : start + end].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def write_gguf(folder, path, *, pre_tokenizer="smollm", template=None, matrices=Q8_0):
    """`matrices` is the type of the weights but for the embeddings, which keep 8 bits."""
    config, tokenizer, extras = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    added, types = tokenizer["added_tokens"], gguf.TokenType
    numbers = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    vocabulary = sorted(numbers, key=numbers.get)
    special = {token["content"]: types.CONTROL if token["special"] else types.USER_DEFINED for token in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(vocabulary)
    writer.add_token_types([special.get(token, types.NORMAL) for token in vocabulary])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template or extras["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in (each for file in sorted(folder.glob("*.safetensors")) for each in tensors(file)):
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, and transformers halves
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType.F32 if weights.ndim == 1 else Q8_0 if "embed_tokens" in name else matrices
        writer.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def llama_server(folder, name=SMALL, *options):
    """Yields the base URL. Skips the test if the program or the model is not installed."""
    model, log, port = folder / "model.gguf", folder / "server.log", free_port()
    command = [program("llama-server"), "-m", model, "--alias", name, "--host", "127.0.0.1", "--port", str(port)]
    command += ["-c", "4096", "--parallel", "1", "--threads", "1", *options]
    write_gguf(model_folder(name), model)
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 60
            while not is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"llama-server did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


if __name__ == "__main__":
    download(sys.argv[1] if sys.argv[1:] else SMALL)
    with tempfile.TemporaryDirectory() as scratch, llama_server(Path(scratch), *sys.argv[1:]) as url:
        print(url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)
