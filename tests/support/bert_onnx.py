"""Writes a BERT or DistilBERT model's safetensors as ONNX, for the real models that tests get in no other form.

python tests/support/bert_onnx.py cross-encoder/ms-marco-MiniLM-L6-v2 FOLDER
"""

import json
import shutil
import sys
from itertools import count
from pathlib import Path

import numpy as np
import onnx
from hub_models import download, model_folder
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

INPUTS = ("input_ids", "token_type_ids", "attention_mask")
DISTILBERT = {  # its weights, by BERT's names
    "distilbert.": "",
    "transformer.": "encoder.",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "pre_classifier": "pooler.dense",
}


def as_bert(config, weights):
    for old, new in DISTILBERT.items():
        weights = {key.replace(old, new): value for key, value in weights.items()}
    weights["embeddings.token_type_embeddings.weight"] = np.zeros((2, config["dim"]), np.float32)
    sizes = {"hidden_size": "dim", "num_attention_heads": "n_heads", "num_hidden_layers": "n_layers"}
    return {key: config[own] for key, own in sizes.items()} | {"layer_norm_eps": 1e-12}, weights


def export(name, folder, tokenizer=None):
    """`tokenizer` names a model with the same vocabulary, for one that comes without a tokenizer.json."""
    source, nodes, constants, numbers = model_folder(name), [], [], count()
    config = json.loads((source / "config.json").read_bytes())
    weights = {key.removeprefix("bert."): value for key, value in load_file(source / "model.safetensors").items()}
    if distilled := config["model_type"] == "distilbert":
        config, weights = as_bert(config, weights)
    width, heads = config["hidden_size"], config["num_attention_heads"]

    def op(kind, *inputs, **attributes):
        names = []
        for given in inputs:
            if not isinstance(given, str):
                constants.append(numpy_helper.from_array(np.asarray(given), given := f"c{next(numbers)}"))
            names.append(given)
        nodes.append(helper.make_node(kind, names, [output := f"n{next(numbers)}"], **attributes))
        return output

    def dense(x, at):
        return op("Add", op("MatMul", x, weights[f"{at}.weight"].T), weights[f"{at}.bias"])

    def normed(x, at):
        scale, bias = (weights[f"{at}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return op("LayerNormalization", x, scale, bias, epsilon=config["layer_norm_eps"])

    def split(x, at, order):
        return op("Transpose", op("Reshape", dense(x, at), [0, 0, heads, width // heads]), perm=order)

    places = op("Slice", weights["embeddings.position_embeddings.weight"], [0], op("Shape", INPUTS[0], start=1))
    words = op("Gather", weights["embeddings.word_embeddings.weight"], INPUTS[0])
    kinds = op("Gather", weights["embeddings.token_type_embeddings.weight"], INPUTS[1])
    x = normed(op("Sum", words, kinds, places), "embeddings")
    mask = op("Unsqueeze", op("Log", op("Cast", INPUTS[2], to=TensorProto.FLOAT)), [1, 2])
    for at in (f"encoder.layer.{layer}" for layer in range(config["num_hidden_layers"])):
        queries, values = (split(x, f"{at}.attention.self.{part}", [0, 2, 1, 3]) for part in ("query", "value"))
        scores = op("MatMul", queries, split(x, f"{at}.attention.self.key", [0, 2, 3, 1]))
        shares = op("Softmax", op("Add", op("Mul", scores, np.float32((width // heads) ** -0.5)), mask))
        mixed = op("Reshape", op("Transpose", op("MatMul", shares, values), perm=[0, 2, 1, 3]), [0, 0, width])
        x = normed(op("Add", x, dense(mixed, f"{at}.attention.output.dense")), f"{at}.attention.output")
        inner = op("Gelu", dense(x, f"{at}.intermediate.dense"))
        x = normed(op("Add", x, dense(inner, f"{at}.output.dense")), f"{at}.output")
    if "classifier.weight" in weights:
        x = dense(op("Relu" if distilled else "Tanh", dense(op("Gather", x, 0, axis=1), "pooler.dense")), "classifier")
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"]) for name in INPUTS]
    graph = helper.make_graph(
        nodes, "bert", inputs, [helper.make_tensor_value_info(x, TensorProto.FLOAT, None)], constants
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), folder / "model.onnx"
    )
    shutil.copy(source / "config.json", folder)
    shutil.copy((model_folder(tokenizer) if tokenizer else source) / "tokenizer.json", folder)
    return folder


if __name__ == "__main__":
    for name in (sys.argv[1], *sys.argv[3:]):
        download(name)
    export(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
