"""Streams a language model's greedy answer to a prompt, or holds a conversation."""

import argparse
import sys
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import checkpoint
import jinja2.sandbox
from checkpoint import ChatError, read_json
from engine import BITS, Engine, build
from tokenizers import Tokenizer

Messages = list[dict[str, str]]


def refuse(message: str) -> NoReturn:
    raise ChatError(message)


class Language:
    """A checkpoint's tokens, and the way in which it writes a conversation."""

    def __init__(self, folder: Path) -> None:
        def optional(name: str) -> dict[str, Any]:
            return read_json(folder / name) if (folder / name).exists() else {}

        try:
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # It has no class of its own.
            raise ChatError(f"cannot read {folder / 'tokenizer.json'}: {error}") from error
        config, apart = optional("tokenizer_config.json"), folder / "chat_template.jinja"
        self.template = apart.read_text(encoding="utf-8") if apart.exists() else config.get("chat_template")
        named = {
            key: value for key, value in config.items() if key.endswith("_token") and isinstance(value, (str, dict))
        }
        self.special = {key: value["content"] if isinstance(value, dict) else value for key, value in named.items()}
        self.ends = {self.tokenizer.token_to_id(self.special.get("eos_token", ""))}
        for name in "config.json", "generation_config.json":
            ends = optional(name).get("eos_token_id")
            self.ends.update(ends if isinstance(ends, list) else [ends])

    def encode(self, messages: Messages) -> list[int]:
        """A model without a template goes on from the plain text."""
        if not isinstance(self.template, str):
            return list(self.tokenizer.encode("".join(message["content"] for message in messages)).ids)
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        functions = {"raise_exception": refuse, "strftime_now": datetime.now().strftime}
        text = environment.from_string(self.template).render(
            messages=messages, add_generation_prompt=True, **functions, **self.special
        )
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)


def answer(engine: Engine, language: Language, messages: Messages, most_tokens: int) -> str:
    prompt, shown = language.encode(messages), ""
    if not prompt:
        raise ChatError("the prompt is empty")
    tokens: list[int] = []
    while (token := engine.next_token(prompt + tokens)) not in language.ends:
        tokens.append(token)
        text = language.tokenizer.decode(tokens).rstrip("\ufffd")  # A character may take several tokens.
        print(text[len(shown) :], end="", flush=True)
        shown = text
        if len(tokens) == most_tokens or len(prompt + tokens) > engine.sizes["context"]:
            limit = "--max-tokens" if len(tokens) == most_tokens else "the context"
            print(f"\nchat: the answer was cut at {len(tokens)} tokens by {limit}", end="", file=sys.stderr, flush=True)
            break
    print()
    return shown


def converse(engine: Engine, language: Language, most_tokens: int) -> None:
    messages: Messages = []
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            messages.append({"role": "user", "content": line})
            messages.append({"role": "assistant", "content": answer(engine, language, messages, most_tokens)})


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, got '{text}'")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser("./dev chat", description=__doc__)
    parser.add_argument("prompt", nargs="?", help="without one, each line of the input is a turn")
    parser.add_argument("--model", default=checkpoint.DEFAULT, help="a folder, or a name on Hugging Face")
    parser.add_argument("--format", choices=BITS, default="q8", type=str.lower, help="of the weights (q8)")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--backend", choices=("cpu", "opencl", "reference"), default="cpu", type=str.lower)
    parser.add_argument("--context", type=positive, default=0, help="the most tokens (the model's, up to 8192)")
    parser.add_argument("--max-tokens", type=positive, default=512, help="of an answer (512)")
    parser.add_argument("--bench", action="store_true", help="print tokens a second, for a prompt and for generation")
    options = parser.parse_args()

    folder = checkpoint.locate(options.model)
    description = checkpoint.describe(folder, options.context)
    language = None if options.bench else Language(folder)
    with Engine(build(options.backend), description, options.format, options.threads) as engine:
        if language is None:
            print(engine.ask({"bench": True}))
        elif options.prompt is None:
            converse(engine, language, options.max_tokens)
        else:
            answer(engine, language, [{"role": "user", "content": options.prompt}], options.max_tokens)


if __name__ == "__main__":
    try:
        main()
    except (ChatError, BrokenPipeError, jinja2.TemplateError) as failure:
        print(f"chat: {failure}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
