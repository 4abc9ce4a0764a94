"""Tune the local embedder into a reader of pairs: does a later statement replace an earlier one?

    tune.py LESSONS.jsonl ADAPTER.safetensors [--epochs N]

LESSONS is what `go run ./tools/fitreplace -lessons` writes. The embedder's weights
stay as they are. A low-rank update to each of its linear layers is learned, with
a small network that compares two statements' vectors.
It needs torch, safetensors, tokenizers and huggingface-hub.
"""

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
WIDTH, HEADS, LAYERS, RANK, HIDDEN = 384, 12, 6, 12, 64
LINEARS = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
]
STATEMENT_TOKENS = 64
LEARNING_RATE = 1e-3
COSINE_WEIGHT = 12


@dataclass
class Lesson:
    """Some statements, and rows of (earlier, later, 1 if it replaces, weight) over them."""

    statements: list[list[int]]
    pairs: Tensor


def read_lessons(path: Path) -> list[Lesson]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=COMMIT))
    tokenizer.no_padding()
    tokenizer.enable_truncation(STATEMENT_TOKENS)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [Lesson([tokenizer.encode(text).ids for text in row["statements"]], torch.tensor(row["pairs"])) for row in rows]


class Reader:
    def __init__(self) -> None:
        self.base = load_file(hf_hub_download(MODEL, "model.safetensors", revision=COMMIT))
        self.learned = {
            "hidden.weight": 0.02 * torch.randn(HIDDEN, 3 * WIDTH),
            "hidden.bias": torch.zeros(HIDDEN),
            "out.weight": 0.1 * torch.randn(1, HIDDEN),
            "out.bias": torch.tensor([-6.0]),
        }
        for name in (f"encoder.layer.{i}.{linear}" for i in range(LAYERS) for linear in LINEARS):
            outputs, inputs = self.base[name + ".weight"].shape
            self.learned[name + ".down"] = torch.randn(RANK, inputs) / inputs**0.5
            self.learned[name + ".up"] = torch.zeros(outputs, RANK)
        for tensor in self.learned.values():
            tensor.requires_grad_()

    def linear(self, x: Tensor, name: str) -> Tensor:
        frozen = F.linear(x, self.base[name + ".weight"], self.base[name + ".bias"])
        return frozen + F.linear(F.linear(x, self.learned[name + ".down"]), self.learned[name + ".up"])

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (WIDTH,), self.base[name + ".LayerNorm.weight"], self.base[name + ".LayerNorm.bias"], 1e-12)

    def embed(self, statements: list[list[int]]) -> Tensor:
        """Return unit vectors. The tokens lie end to end, and are padded only for attention."""
        lengths = torch.tensor([len(s) for s in statements])
        mask = torch.arange(int(lengths.max())) < lengths[:, None]

        def padded(rows: Tensor) -> Tensor:
            return rows.new_zeros(*mask.shape, WIDTH).index_put((mask,), rows)

        x = self.base["embeddings.word_embeddings.weight"][torch.tensor([token for s in statements for token in s])]
        x = x + self.base["embeddings.position_embeddings.weight"][mask.nonzero()[:, 1]]
        x = self.norm(x + self.base["embeddings.token_type_embeddings.weight"][0], "embeddings")
        for layer in (f"encoder.layer.{i}." for i in range(LAYERS)):
            query, key, value = (padded(self.linear(x, layer + name)).unflatten(2, (HEADS, -1)).transpose(1, 2) for name in LINEARS[:3])
            context = F.scaled_dot_product_attention(query, key, value, mask[:, None, None]).transpose(1, 2).flatten(2)[mask]
            x = self.norm(x + self.linear(context, layer + "attention.output.dense"), layer + "attention.output")
            inner = F.gelu(self.linear(x, layer + "intermediate.dense"))
            x = self.norm(x + self.linear(inner, layer + "output.dense"), layer + "output")
        return F.normalize(padded(x).sum(1))

    def compare(self, old: Tensor, new: Tensor, dropout: float) -> Tensor:
        """Return the log odds that each new statement replaces its old one."""
        inputs = F.dropout(torch.cat([old, new, (old - new).abs()], 1) * WIDTH**0.5, dropout)
        hidden = F.relu(F.linear(inputs, self.learned["hidden.weight"], self.learned["hidden.bias"]))
        return COSINE_WEIGHT * (old * new).sum(1) + F.linear(hidden, self.learned["out.weight"], self.learned["out.bias"])[:, 0]

    def loss(self, lesson: Lesson) -> Tensor:
        vectors = self.embed(lesson.statements)
        old, new, replaces, weight = lesson.pairs.T
        logits = self.compare(vectors[old.long()], vectors[new.long()], 0.2)
        return F.binary_cross_entropy_with_logits(logits, 0.99 * replaces, weight, reduction="sum") / 40


def tune(reader: Reader, lessons: list[Lesson], epochs: int) -> None:
    optimizer = torch.optim.AdamW(reader.learned.values(), LEARNING_RATE, weight_decay=0.05, foreach=True)
    steps = epochs * len(lessons)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 40, (steps - step) / steps))
    for epoch in range(epochs):
        total = 0.0
        for lesson in random.sample(lessons, len(lessons)):
            loss = reader.loss(lesson)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(reader.learned.values(), 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: loss {total / len(lessons):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lessons", type=Path)
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--epochs", type=int, default=4)
    args = parser.parse_args()
    random.seed(1)
    torch.manual_seed(1)
    reader = Reader()
    tune(reader, read_lessons(args.lessons), args.epochs)
    save_file({name: tensor.detach() for name, tensor in reader.learned.items()}, args.adapter)


if __name__ == "__main__":
    main()
