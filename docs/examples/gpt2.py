"""Stream text from GPT-2, with a key-value cache. This is plain PyTorch code.

rushlight run docs/examples/gpt2.py "The lamp in the window"
"""

import argparse
import json
from pathlib import Path

import torch
import torch.nn.functional as F
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import nn

MODEL = "distilbert/distilgpt2"


class Projection(nn.Module):
    """A linear layer whose weight is (inputs, outputs), as GPT-2's files have it."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, outputs))
        self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x):
        return x @ self.weight + self.bias


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.c_attn, self.c_proj = Projection(width, 3 * width), Projection(width, width)

    def forward(self, x, cache, start):
        """Attend from the positions that begin at `start` to themselves and to the earlier ones in the cache."""
        end = start + len(x)
        query, key, value = self.c_attn(x).view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
        keys, values = cache[0, :, :end], cache[1, :, :end]
        keys[:, start:], values[:, start:] = key, value
        visible = torch.ones(len(x), end, dtype=torch.bool).tril(start)
        mixed = F.scaled_dot_product_attention(query, keys, values, visible)
        return self.c_proj(mixed.transpose(0, 1).flatten(1))


class Block(nn.Module):
    def __init__(self, width, heads, eps):
        super().__init__()
        self.ln_1, self.attn = nn.LayerNorm(width, eps), Attention(width, heads)
        self.ln_2 = nn.LayerNorm(width, eps)
        self.mlp = nn.ModuleDict({"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)})

    def forward(self, x, cache, start):
        x = x + self.attn(self.ln_1(x), cache, start)
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        self.wte = nn.Embedding.from_pretrained(torch.empty(config["vocab_size"], width))
        self.wpe = nn.Embedding.from_pretrained(torch.empty(config["n_positions"], width))
        self.h = nn.ModuleList(Block(width, config["n_head"], eps) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width, eps)

    def new_cache(self, length):
        """Room for every block's keys and values."""
        heads = self.config["n_head"]
        return torch.empty(len(self.h), 2, heads, length, self.config["n_embd"] // heads)

    def forward(self, tokens, cache, start=0):
        """The logits of the token that follows."""
        x = self.wte(tokens) + self.wpe(torch.arange(start, start + len(tokens)))
        for block, own_cache in zip(self.h, cache):
            x = block(x, own_cache, start)
        return F.linear(self.ln_f(x[-1]), self.wte.weight)


def load(name):
    """The model and its tokenizer, from a folder or from Hugging Face."""
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))
    model = GPT2(json.loads((folder / "config.json").read_text()))
    saved = {key.removeprefix("transformer."): x for key, x in load_file(folder / "model.safetensors").items()}
    model.load_state_dict({key: saved[key] for key in model.state_dict()}, assign=True)
    return model.eval(), Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


@torch.no_grad()
def generate(model, prompt, count, temperature=0.0):
    """Yield up to `count` tokens, each with its logits. After the prompt, a step reads only the newest token."""
    count = min(count, model.config["n_positions"] - len(prompt))
    cache, start, tokens = model.new_cache(len(prompt) + count), 0, torch.tensor(prompt)
    for _ in range(count):
        logits = model(tokens, cache, start)
        start += len(tokens)
        tokens = torch.multinomial(F.softmax(logits / temperature, -1), 1) if temperature else logits.argmax()[None]
        if tokens.item() == model.config["eos_token_id"]:
            return
        yield tokens.item(), logits


def main():
    parser = argparse.ArgumentParser(description="Continue a text with GPT-2.")
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 always takes the likeliest token")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    model, tokenizer = load(options.model)
    prompt = tokenizer.encode(options.prompt).ids or [model.config["bos_token_id"]]
    if len(prompt) >= model.config["n_positions"]:
        parser.error(f"the prompt has {len(prompt)} tokens, and the model reads {model.config['n_positions']}")
    torch.manual_seed(options.seed)
    print(options.prompt, end="", flush=True)
    pending = []
    for token, _ in generate(model, prompt, options.tokens, options.temperature):
        pending.append(token)
        if not (text := tokenizer.decode(pending)).endswith("\ufffd"):  # a character may span several tokens
            print(text, end="", flush=True)
            pending.clear()
    print(tokenizer.decode(pending))


if __name__ == "__main__":
    main()
