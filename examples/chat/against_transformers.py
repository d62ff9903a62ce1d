"""Holds the example's logits and perplexity on a text against those of the `transformers` package."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import checkpoint
import torch
from engine import BITS, Engine, build
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

PIECE = 512  # The text is scored in pieces of so many tokens.


def round_as_ggml(weights: Any, bits: int) -> Any:
    """Q4_0 puts each block's extreme at the code -8, and Q8_0 its size at 127."""
    blocks = weights.reshape(-1, 32)
    extreme = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    scale = extreme / -8 if bits == 4 else extreme.abs() / 127
    steps = torch.nan_to_num(blocks / scale)
    codes = (steps + 0.5).floor().clamp(max=7) if bits == 4 else steps.round()
    return (codes * scale.half().float()).reshape(weights.shape)


def loss(logits: Any, piece: list[int]) -> float:
    return float(torch.nn.functional.cross_entropy(logits[:-1], torch.tensor(piece[1:])))


def own_logits(engine: Engine, piece: list[int]) -> Any:
    rows = (bytearray(engine.logits(piece[: i + 1])) for i in range(len(piece)))
    return torch.stack([torch.frombuffer(row, dtype=torch.float32) for row in rows])


@torch.no_grad()  # type: ignore[untyped-decorator]
def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default=checkpoint.DEFAULT)
    parser.add_argument("--pieces", type=int, default=4)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    folder = checkpoint.locate(options.model)
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(options.text.read_text(encoding="utf-8")).ids
    pieces = [tokens[i : i + PIECE] for i in range(0, len(tokens) - PIECE + 1, PIECE)][: options.pieces]
    if not pieces:
        parser.error(f"the text needs {PIECE} tokens")

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = [model(torch.tensor([piece])).logits[0] for piece in pieces]
    losses = {"transformers": [loss(*both) for both in zip(expected, pieces)]}
    for name, weights in model.named_parameters():
        if weights.dim() == 2:
            weights.copy_(round_as_ggml(weights, 4 if ".layers." in name else 8))
    losses["Q4_0"] = [loss(model(torch.tensor([piece])).logits[0], piece) for piece in pieces]

    errors = {}
    for weights in BITS:
        with Engine(build(options.backend), checkpoint.describe(folder), weights, torch.get_num_threads()) as engine:
            prompt = torch.frombuffer(bytearray(engine.logits(pieces[0])), dtype=torch.float32)
            logits = [own_logits(engine, piece) for piece in pieces]
        gaps = [prompt - expected[0][-1], *(ours - theirs for ours, theirs in zip(logits, expected))]
        errors[weights] = max(float(gap.abs().max()) for gap in gaps)
        losses[weights] = [loss(*both) for both in zip(logits, pieces)]

    perplexity = {name: math.exp(sum(some) / len(some)) for name, some in losses.items()}
    for name, value in perplexity.items():
        print(
            f"{name:13} perplexity {value:7.3f}"
            + (f", logits off by {errors[name]:.3g} at most" if name in errors else "")
        )
    return (
        errors["f16"] < 0.1
        and perplexity["q8"] < 1.01 * perplexity["transformers"]
        and perplexity["q4"] <= perplexity["Q4_0"]
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
