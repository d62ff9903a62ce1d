"""Finds a Llama-style checkpoint, checks it, and describes it for the C++ program."""

import json
import math
from pathlib import Path
from typing import Any

DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARCHITECTURES = ("llama", "mistral", "qwen2")
FLOATS = ("F32", "F16", "BF16")
MOST_CONTEXT = 8192  # By default, as a GPU allocates all of the cache at once.

Json = dict[str, Any]


class ChatError(Exception):
    pass


def read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ChatError(f"cannot read {path}: {error}") from error


def require_known(config: Json) -> None:
    if config.get("model_type") not in ARCHITECTURES:
        raise ChatError(f"the architecture is {config.get('model_type')}, and this runs {', '.join(ARCHITECTURES)}")
    if config.get("hidden_act", "silu") != "silu":
        raise ChatError(f"the activation is {config['hidden_act']}, and this runs silu alone")
    if "quantization_config" in config or config.get("use_sliding_window"):
        raise ChatError("this runs neither quantised checkpoints nor those with a window in some layers alone")


def locate(model: str) -> Path:
    """A folder, or a name on Hugging Face. The weights of another architecture are not downloaded."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        require_known(read_json(Path(hf_hub_download(model, "config.json"))))
        return Path(
            snapshot_download(model, allow_patterns=["*config.json", "tokenizer.json", "*.jinja", "model*.safetensors"])
        )
    except ChatError:
        raise
    except Exception as error:  # The client has no one base class for what can fail.
        raise ChatError(f"{model} is no folder, and cannot be downloaded: {str(error).splitlines()[0]}") from error


def frequencies(config: Json, head: int) -> list[float]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    kind = rope.get("rope_type", rope.get("type", "default"))
    theta: float = rope.get("rope_theta") or config.get("rope_theta") or 10000
    plain = [theta ** (-i / head) for i in range(0, head, 2)]
    if kind == "default":
        return plain
    if kind == "linear":
        return [frequency / rope["factor"] for frequency in plain]
    if kind != "llama3":
        raise ChatError(f"the rotary embedding is scaled by {kind}, and this knows linear and llama3")

    def stretched(frequency: float) -> float:
        """Pairs that turn often within the first context stay as they are, and those that turn seldom slow down."""
        turns = rope["original_max_position_embeddings"] * frequency / (2 * math.pi)
        kept = min(max((turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"]), 0), 1)
        return float(frequency * (kept + (1 - kept) / rope["factor"]))

    return [stretched(frequency) for frequency in plain]


def sizes_of(config: Json, context: int) -> Json:
    require_known(config)
    heads, trained = config["num_attention_heads"], config["max_position_embeddings"]
    head = config.get("head_dim") or config["hidden_size"] // heads
    if context > trained:
        raise ChatError(f"the model was trained for a context of {trained} tokens, and --context is {context}")
    return {
        "layers": config["num_hidden_layers"],
        "hidden": config["hidden_size"],
        "inner": config["intermediate_size"],
        "heads": heads,
        "kv_heads": config.get("num_key_value_heads") or heads,
        "head": head,
        "vocabulary": config["vocab_size"],
        "context": context or min(trained, MOST_CONTEXT),
        "window": (config["model_type"] == "mistral" and config.get("sliding_window")) or 0,
        "epsilon": config["rms_norm_eps"],
        "frequencies": frequencies(config, head),
    }


def stored_tensors(folder: Path) -> Json:
    tensors = {}
    for path in sorted(folder.glob("model*.safetensors")):
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            try:
                header = json.loads(file.read(min(size, 1 << 26)))
            except ValueError as error:
                raise ChatError(f"{path} is no safetensors file; a clone needs git-lfs to fetch it") from error
        header.pop("__metadata__", None)
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            if 8 + size + end > path.stat().st_size:
                raise ChatError(f"{path} is cut short")
            tensors[name] = entry | {"file": str(path), "offset": 8 + size + begin}
    if not tensors:
        raise ChatError(f"{folder} holds no model.safetensors")
    return tensors


def needed_shapes(sizes: Json) -> dict[str, list[int]]:
    hidden, inner = sizes["hidden"], sizes["inner"]
    queries, keys = sizes["heads"] * sizes["head"], sizes["kv_heads"] * sizes["head"]
    layer = {"input_layernorm": [hidden], "post_attention_layernorm": [hidden]}
    layer |= {"self_attn.q_proj": [queries, hidden], "self_attn.o_proj": [hidden, queries]}
    layer |= {"self_attn.k_proj": [keys, hidden], "self_attn.v_proj": [keys, hidden]}
    layer |= {"mlp.gate_proj": [inner, hidden], "mlp.up_proj": [inner, hidden], "mlp.down_proj": [hidden, inner]}
    shapes = {f"model.layers.{i}.{name}": shape for i in range(sizes["layers"]) for name, shape in layer.items()}
    return (
        shapes
        | {"model.norm": [hidden]}
        | dict.fromkeys(("model.embed_tokens", "lm_head"), [sizes["vocabulary"], hidden])
    )


def describe(folder: Path, context: int = 0) -> Json:
    config = read_json(folder / "config.json")
    try:
        sizes = sizes_of(config, context)
    except KeyError as error:
        raise ChatError(f"{folder / 'config.json'} lacks {error}") from error
    stored, tensors = stored_tensors(folder), {}
    if config.get("tie_word_embeddings") and "model.embed_tokens.weight" in stored:
        stored["lm_head.weight"] = stored["model.embed_tokens.weight"]
    for layer, shape in needed_shapes(sizes).items():
        if f"{layer}.weight" not in stored:
            raise ChatError(f"the checkpoint lacks {layer}.weight")
        for name, wanted in (f"{layer}.weight", shape), (f"{layer}.bias", shape[:1]):
            if entry := stored.get(name):
                if entry["shape"] != wanted or entry["dtype"] not in FLOATS:
                    raise ChatError(
                        f"{name} must be floats of the shape {wanted}, and is {entry['dtype']} {entry['shape']}"
                    )
                tensors[name] = entry | {"rows": math.prod(wanted[:-1]), "columns": wanted[-1]}
    return {"sizes": sizes, "tensors": tensors}
