"""`crtlab.torch.compress`, `save` and `load`, and `crtlab compress` on a whole checkpoint."""

import copy
import json
import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers

import crtlab.torch
from crtlab.cli import run_command
from crtlab.torch import checkpoint
from crtlab.torch.pretrained import compress_checkpoint, load_original
from crtlab.torch.table_lookup import TableLookup
from wasm_core.errors import InputError
from wasm_core.source_tree import ROOT

VOCABULARY_SIZE, WIDTH = 601, 48
SIZES = {"hidden_size": WIDTH, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
DECODER_SIZES = SIZES | {"num_key_value_heads": 2, "head_dim": 24}
TOKENS = {"vocab_size": VOCABULARY_SIZE, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
BART_SIZES = {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 64}.items()
}
# Class name, configuration, and whether the embedding and the output layer are tied.
ARCHITECTURES = {
    "gpt2": ("GPT2LMHeadModel", {"n_embd": WIDTH, "n_layer": 1, "n_head": 2, "n_positions": 40}, True),
    "llama": ("LlamaForCausalLM", DECODER_SIZES | {"tie_word_embeddings": False}, False),
    "gemma2": ("Gemma2ForCausalLM", DECODER_SIZES, True),  # scales the embedding and caps the logits
    "phi": ("PhiForCausalLM", SIZES, False),  # has an output bias
    "bert": ("BertForMaskedLM", SIZES, True),
    "t5": (
        "T5ForConditionalGeneration",
        {"d_model": WIDTH, "d_ff": 64, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0},
        True,
    ),
    "bart": ("BartForConditionalGeneration", BART_SIZES | {"d_model": WIDTH, "scale_embedding": True}, True),
}
TEXT = " ".join(f"w{index}" for index in np.random.default_rng(0).integers(5, VOCABULARY_SIZE, 3000))
PROMPT = torch.randint(5, VOCABULARY_SIZE, (2, 12), generator=torch.Generator().manual_seed(0))
STORED_CHECKPOINT = Path(__file__).with_name("stored_checkpoints") / "gpt2-1"


@cache
def make_tokenizer():
    words = [
        "[PAD]",
        "[BOS]",
        "[EOS]",
        "[MASK]",
        "[UNK]",
        *(f"w{index}" for index in range(5, VOCABULARY_SIZE)),
    ]
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "[UNK]")
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, mask_token="[MASK]", unk_token="[UNK]"
    )


def make_model(name):
    class_name, settings, _ = ARCHITECTURES[name]
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**settings, **TOKENS)).eval()
    with torch.no_grad():
        for parameter in model.get_output_embeddings().parameters():
            parameter.normal_(0, 0.15)
    return model


def compute_logits(model):
    extra = {"decoder_input_ids": PROMPT} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(PROMPT, **extra).logits.float()


def compress_quickly(model, bits=5, **options):
    if model.config.is_encoder_decoder or not model.can_generate():
        options |= {"tokenizer": make_tokenizer(), "text": TEXT}
    return crtlab.torch.compress(model, bits, **{"token_count": 1024, "baselines": False} | options)


@cache
def get_compressed_model(name):
    return compress_quickly(make_model(name))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_compressed_model_is_close_to_the_original_and_survives_a_round_trip(name, tmp_path):
    expected, model = compute_logits(make_model(name)), get_compressed_model(name)
    actual, report = compute_logits(model), model.compression_report
    assert 0 < (actual - expected).std() < 0.2 * expected.std()
    assert (report["tied"], report["bits"]) == (ARCHITECTURES[name][2], pytest.approx(4.9, abs=0.1))
    assert not any(tensor.shape == (VOCABULARY_SIZE, WIDTH) for tensor in model.state_dict().values())
    crtlab.torch.save(model, tmp_path / "out")
    stored = safetensors.torch.load_file(tmp_path / "out" / "crtlab.safetensors")
    assert report["bytes"] == sum(
        tensor.nbytes for key, tensor in stored.items() if key.startswith("coded_matrices.")
    )
    loaded = crtlab.torch.load(tmp_path / "out")
    assert torch.equal(compute_logits(loaded), actual)
    if model.can_generate():
        settings = {"min_new_tokens": 4, "max_new_tokens": 4, "num_beams": 2}
        assert torch.equal(loaded.generate(PROMPT, **settings), model.generate(PROMPT, **settings))


@pytest.mark.parametrize("uses_lookup", [False, True])
@pytest.mark.parametrize("matrix_index", [0, 1])
def test_plain_pytorch_agrees_with_the_decoded_matrix(matrix_index, uses_lookup, monkeypatch):
    matrix, device = get_compressed_model("phi").coded_matrices[matrix_index], torch.device("cpu")
    if uses_lookup:  # the path that a GPU takes
        monkeypatch.setattr(
            matrix.get_decoder(device), "table_lookup", TableLookup(matrix.to_layer(), device)
        )
    weight, bias = (torch.from_numpy(array) for array in vars(matrix.to_layer().to_dense()).values())
    torch.testing.assert_close(matrix.embed(torch.arange(VOCABULARY_SIZE)), weight, atol=1e-5, rtol=0)
    activations = torch.randn(3, WIDTH, requires_grad=True)  # `requires_grad` disables the kernel
    logits = matrix.compute_logits(activations)
    torch.testing.assert_close(logits, activations @ weight.T + bias, atol=1e-4, rtol=0)
    logits[0, 7].backward()
    torch.testing.assert_close(activations.grad[0], weight[7], atol=1e-5, rtol=0)


def test_threads_give_the_logits_of_one_scanner(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    matrix = copy.deepcopy(get_compressed_model("phi").coded_matrices[0])
    activations = torch.randn(2, 35, WIDTH)
    expected = torch.stack([matrix.compute_logits(row) for row in activations.flatten(0, 1)])
    assert torch.equal(matrix.compute_logits(activations).flatten(0, 1), expected)
    assert len(matrix.scanners) == 3


def test_casts_and_copies_leave_the_codes_unchanged():
    model = get_compressed_model("gpt2")
    expected, halved = compute_logits(model), copy.deepcopy(model).to(torch.bfloat16)
    assert halved.lm_head.matrix is halved.transformer.wte.matrix is halved.coded_matrices[0]
    np.testing.assert_equal(
        halved.lm_head.matrix.to_layer().to_tensors(), model.lm_head.matrix.to_layer().to_tensors()
    )
    assert (compute_logits(halved) - expected).std() < 0.03 * expected.std()


def test_the_command_reads_shards_and_keeps_types_and_the_tokenizer(crtlab, tmp_path):
    source, output, model = tmp_path / "source", tmp_path / "out", make_model("llama").to(torch.bfloat16)
    model.model.norm.weight.data = torch.rand(WIDTH) + 0.5  # float32 that bfloat16 cannot hold
    model.save_pretrained(source, max_shard_size="70KB")
    make_tokenizer().save_pretrained(source)
    (text := tmp_path / "text.txt").write_text(TEXT)
    report = crtlab.run_json("compress", source, "--bits", 4, "--text", text, "--out", output)
    assert report["checkpoint_bytes"] == (output / "crtlab.safetensors").stat().st_size
    assert report["original_checkpoint_bytes"] == sum(path.stat().st_size for path in source.glob("model-*"))
    assert report["omitted_bytes"] == 0
    assert (report["original_bytes"], report["tied"]) == (2 * 2 * VOCABULARY_SIZE * WIDTH, False)
    assert all(
        0.98 * report["bytes"] < baseline["bytes"] <= report["bytes"] for baseline in report["baselines"]
    )
    stored = safetensors.torch.load_file(output / "crtlab.safetensors")
    for name, tensor in model.state_dict().items():
        if len(tensor) != VOCABULARY_SIZE:
            torch.testing.assert_close(stored[name], tensor, atol=0, rtol=0)
    assert transformers.AutoTokenizer.from_pretrained(output)("w7 w9").input_ids == [7, 9]
    assert checkpoint.load(output).generate(PROMPT, min_new_tokens=2, max_new_tokens=2).shape == (2, 14)
    assert "not an empty directory" in crtlab.expect_error("compress", source, "--out", output)


def test_an_interrupted_run_changes_nothing(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    model = make_model("gpt2").to(torch.float16).train()
    expected = copy.deepcopy(model.state_dict())
    with pytest.raises(KeyboardInterrupt):
        compress_quickly(model, baselines=True, on_progress=lambda stage, _: "GPTQ" in stage and interrupt())
    torch.testing.assert_close(model.state_dict(), expected, atol=0, rtol=0)
    assert model.training
    monkeypatch.setattr(
        transformers.GenerationConfig, "to_json_file", interrupt
    )  # after the weights are written
    with pytest.raises(KeyboardInterrupt):
        crtlab.torch.save(get_compressed_model("gpt2"), tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_models_that_cannot_be_compressed_are_refused():
    cases = [
        (make_model("bert"), {}, "--text"),
        (make_model("bert").bert, {}, "not a language model"),
        (get_compressed_model("gpt2"), {}, "compressed already"),
        (make_model("gpt2"), {"bits": 9}, "from 0.5 to 8"),
        (make_model("gpt2"), {"text": "w7 " * 5000, "tokenizer": make_tokenizer()}, "1 distinct windows"),
        # Each window starts at another offset in the repeated passage.
        (
            make_model("gpt2"),
            {"text": " ".join(TEXT.split()[:101] * 50), "tokenizer": make_tokenizer()},
            "3 distinct windows",
        ),
    ]
    for model, options, message in cases:
        with pytest.raises(InputError, match=message):
            crtlab.torch.compress(model, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"architectures": ["CustomModel"], "auto_map": {"AutoModelForCausalLM": "code.CustomModel"}},
            "never run",
        ),
        (
            {"architectures": None, "model_type": "custom", "auto_map": {"AutoConfig": "code.Config"}},
            "cannot load",
        ),
        ({"architectures": 5}, "must be a list"),
        ({"n_embd": "48"}, "cannot load.*n_embd"),
        ({"activation_function": "unknown"}, "cannot load.*unknown"),
        ({"vocab_size": 700}, r"wte.weight .* shape \(601, 48\)"),
        ({"tie_word_embeddings": False}, "lacks 1 of"),
        ({"quantization_config": {"bits": 4}}, "quantised already"),
    ],
)
def test_an_unusable_checkpoint_is_refused_and_its_code_is_not_run(tmp_path, change, message):
    make_model("gpt2").save_pretrained(tmp_path)
    (tmp_path / "code.py").write_text("raise SystemExit('the checkpoint code ran')")
    (tmp_path / "config.json").write_text(
        json.dumps(json.loads((tmp_path / "config.json").read_text()) | change)
    )
    with pytest.raises(InputError, match=message):
        compress_checkpoint(str(tmp_path), None, 2.5, None, 1, print)


def test_a_kernel_that_the_configuration_names_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    kernels = {"attn_implementation": "user/kernel", "experts_implementation": "user/kernel"}
    make_model("gpt2").save_pretrained(tmp_path / "original")
    crtlab.torch.save(get_compressed_model("gpt2"), tmp_path / "compressed")
    for path in tmp_path.glob("*/config.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | kernels))
    for model in (load_original(tmp_path / "original")[0], crtlab.torch.load(tmp_path / "compressed")):
        assert model.config._attn_implementation == "sdpa"
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": kernels}))
    configuration = checkpoint.load_configuration(transformers.AutoModelForCausalLM, tmp_path).text_config
    assert (configuration._attn_implementation, configuration._experts_implementation) == (None, None)


def test_sigterm_or_a_full_disk_leaves_no_directory(tmp_path, monkeypatch):
    def fail_to_write(*_):
        raise safetensors.SafetensorError("No space left on device")

    make_model("gpt2").save_pretrained(source := tmp_path / "source")
    (source / "tokenizer.json").write_text("{}")  # unloadable, and not needed without --text
    monkeypatch.setattr(safetensors.torch, "save_file", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt):
        run_command(["compress", str(source), "--out", str(tmp_path / "out")])
    monkeypatch.setattr(safetensors.torch, "save_file", fail_to_write)
    with pytest.raises(OSError, match="not written: No space"):
        crtlab.torch.save(get_compressed_model("gpt2"), tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_save_pretrained_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"crtlab\.torch\.save"):
        get_compressed_model("gpt2").save_pretrained(tmp_path)


def test_a_guard_repairs_the_codes_that_inference_uses():
    model, expected = (
        copy.deepcopy(get_compressed_model("gpt2")),
        compute_logits(get_compressed_model("gpt2")),
    )
    guard = crtlab.torch.Guard(model)
    model.coded_matrices[0].codes[:40] ^= 0xFF
    assert not torch.equal(compute_logits(model), expected)
    assert guard.repair() == ["coded_matrices.0.codes"]
    assert torch.equal(compute_logits(model), expected)


def test_a_damaged_or_newer_checkpoint_is_refused(tmp_path):
    crtlab.torch.save(get_compressed_model("gpt2"), tmp_path)
    original = (path := tmp_path / "crtlab.safetensors").read_bytes()
    variants = {
        "checksum": original[:-1] + bytes([original[-1] ^ 1]),
        "truncated": original[:-9],
        "version '2'": original.replace(b'"version":"1"', b'"version":"2"'),
    }
    for message, data in variants.items():
        path.write_bytes(data)
        with pytest.raises(InputError, match=message):
            crtlab.torch.load(tmp_path)


def test_a_version_1_checkpoint_still_gives_its_logits():
    """The stored files were written once. Add another directory for a new version; never modify these."""
    expected = torch.from_numpy(np.load(STORED_CHECKPOINT / "logits.npy"))
    torch.testing.assert_close(
        compute_logits(crtlab.torch.load(STORED_CHECKPOINT))[0, -1], expected, atol=0.1, rtol=0
    )


def test_without_the_extra_one_line_says_how_to_install_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from crtlab.cli import main; main()"
    command = [sys.executable, "-c", script, "compress", tmp_path]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert "pip install '.[torch]'" in process.stderr


def test_distilgpt2_keeps_its_predictions_on_unseen_text():
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = tokenizer(" ".join((ROOT / "LICENSE").read_text().split()), return_tensors="pt").input_ids
    with torch.no_grad():
        expected = model(tokens).logits[0].log_softmax(dim=1)
        crtlab.torch.compress(model, token_count=2048, baselines=False)
        actual = model(tokens).logits[0].log_softmax(dim=1)
    assert model.compression_report["bits"] <= 2.5
    assert (expected.exp() * (expected - actual)).sum(dim=1).mean() < 0.05
