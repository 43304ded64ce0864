"""Compressing one layer, and compressing and running a language model."""

import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

from bench import inputs
from bench.timings.feature import Feature, RouteCall, Workloads, bind_command, prepare_route
from wasm_core import api

LAYER_WIDTH, ACTIVATION_COUNT = 128, 2000
MODEL_NAME = "distilbert/distilgpt2"
QUICK_TOKEN_COUNT = 128  # the quality of the fit does not affect the time to load or run its result
LAYER_COMMAND = "compress {layer} --activations {activations} --out {out}"


def generate_layer_files(class_count: int) -> dict[str, bytes]:
    return {
        "layer": inputs.generate_layer(class_count, LAYER_WIDTH),
        "activations": inputs.generate_layer(ACTIVATION_COUNT, LAYER_WIDTH, seed=1),
    }


def prepare_layer(class_count: int, directory: Path, **settings: Any) -> Workloads:
    files = generate_layer_files(class_count)
    return prepare_route(directory, "data.compress", settings, LAYER_COMMAND, **files)


def prepare_curve(class_count: int, _directory: Path) -> Workloads:
    return Workloads(page=RouteCall("data.compress_with_curve", {}, generate_layer_files(class_count)))


def prepare_layer_prediction(row_count: int, directory: Path) -> Workloads:
    model = api.call("data.compress", layer=inputs.generate_layer(1000, LAYER_WIDTH))["model"]
    table, command = inputs.generate_layer(row_count, LAYER_WIDTH), "predict {model} {table} --out {out}"
    return prepare_route(directory, "data.predict", {}, command, model=model, table=table)


def load_model(token_count: int) -> Any:
    """distilgpt2 with the first `token_count` tokens of its vocabulary."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL_NAME)
    model.resize_token_embeddings(token_count)
    for configuration in (model.config, model.generation_config):
        configuration.bos_token_id = configuration.eos_token_id = token_count - 1
    return model


def prepare_model(token_count: int, directory: Path) -> Workloads:
    """Python skips the baselines, which the command always scores."""
    import crtlab.torch

    model = load_model(token_count)
    model.save_pretrained(directory / "model")
    return Workloads(
        lambda: crtlab.torch.compress(copy.deepcopy(model), baselines=False),
        bind_command("compress", directory / "model"),
    )


@cache
def compress_quickly(token_count: int) -> Any:
    import crtlab.torch

    return crtlab.torch.compress(load_model(token_count), token_count=QUICK_TOKEN_COUNT, baselines=False)


def prepare_loading(token_count: int, directory: Path) -> Workloads:
    import torch

    import crtlab.torch

    crtlab.torch.save(compress_quickly(token_count), directory / "model")
    prompt = torch.zeros((1, 8), dtype=torch.long)
    return Workloads(
        lambda: crtlab.torch.load(directory / "model").generate(prompt, max_new_tokens=1, pad_token_id=1)
    )


def prepare_prompt(length: int, _directory: Path) -> Workloads:
    import torch

    model = compress_quickly(VOCABULARY_SIZES[1])
    return Workloads(partial(torch.inference_mode()(model), torch.arange(length)[None]))


LAYER_SIZES, VOCABULARY_SIZES = ("{:,} classes", (1000, 10_000)), (5000, 50_257)
FEATURES = [
    Feature("layer-compress", "Compress a layer", *LAYER_SIZES, prepare_layer),
    Feature("layer-curve", "The same at five sizes", *LAYER_SIZES, prepare_curve),
    Feature("layer-coprime", "Fit it a coprime head", *LAYER_SIZES, partial(prepare_layer, coprime=True)),
    Feature(
        "layer-predict", "Predict with a coded layer", "{:,} rows", (2000, 20_000), prepare_layer_prediction
    ),
    Feature("model-compress", "Compress distilgpt2", "{:,} tokens", VOCABULARY_SIZES, prepare_model),
    Feature("model-load", "Load it and generate a token", "{:,} tokens", VOCABULARY_SIZES, prepare_loading),
    Feature("model-prompt", "The logits of its prompt", "length {:,}", (100, 1000), prepare_prompt),
]
