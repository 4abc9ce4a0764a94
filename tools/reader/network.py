"""The reader: the local embedder under a low-rank adapter, with linear heads over its tokens."""

import json
from itertools import accumulate

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from bases import PACKAGE, Base

WIDTH, ATTENTION_HEADS, RANK = 384, 12, 32
LINEARS = ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense", "intermediate.dense", "output.dense"]

# A token's outputs are its marks, the labels of each group, padding, its topic and its traits.
HEADS = json.loads((PACKAGE / "heads.json").read_text())
MARKS: list[str] = HEADS["marks"]
GROUPS: dict[str, list[str]] = {group["name"]: group["labels"] for group in HEADS["groups"]}
STARTS = list(accumulate(map(len, GROUPS.values()), initial=len(MARKS)))
COLUMNS = {name: slice(STARTS[i], STARTS[i + 1]) for i, name in enumerate(GROUPS)}
LABEL_WIDTH, TOPIC, TRAITS, HIDDEN = 128, 256, 64, 64
RELATIONS = GROUPS["bearing"]
COSINE_WEIGHT = 10
# The weights of the network that compares two meanings start with these.
COMPARING = ("hidden.", "out.")


def fresh_adapter(base: Base, rank: int) -> dict[str, Tensor]:
    """Return an adapter that changes nothing."""
    weights = {}
    for layer in range(base.first_adapted, base.layers):
        for linear in LINEARS:
            inputs, outputs = (4 * WIDTH if linear == name else WIDTH for name in ("output.dense", "intermediate.dense"))
            weights[f"encoder.layer.{layer}.{linear}.down"] = torch.randn(rank, inputs) / inputs**0.5
            weights[f"encoder.layer.{layer}.{linear}.up"] = torch.zeros(outputs, rank)
    return weights


def fresh(base: Base) -> dict[str, Tensor]:
    """Return an untrained reader."""
    return fresh_adapter(base, RANK) | {
        "labels.weight": 0.02 * torch.randn(LABEL_WIDTH, WIDTH),
        "labels.bias": torch.zeros(LABEL_WIDTH),
        "topic.weight": torch.linalg.qr(torch.randn(WIDTH, TOPIC)).Q.T.contiguous(),
        "traits.weight": 0.08 * torch.randn(TRAITS, WIDTH),
        "hidden.weight": 0.06 * torch.randn(HIDDEN, 4 * TRAITS + 1),
        "hidden.bias": torch.zeros(HIDDEN),
        "out.weight": 0.1 * torch.randn(len(RELATIONS) - 1, HIDDEN),
        "out.bias": torch.tensor([-6.0, -8.0, -9.0]),
    }


class Network:
    def __init__(self, base: Base, learned: dict[str, Tensor], precision: torch.dtype = torch.float32) -> None:
        """precision is that of the layers' matrix products."""
        self.base, published = base, load_file(base.file("model.safetensors"))
        self.published = {name: t.to(precision) if name.rsplit(".", 1)[0].endswith(tuple(LINEARS)) else t for name, t in published.items()}
        self.precision = precision
        self.learned = learned
        self.dropout = 0.0

    def linear(self, x: Tensor, name: str) -> Tensor:
        x = x.to(self.precision)
        y = F.linear(x, self.published[name + ".weight"], self.published[name + ".bias"])
        if name + ".down" not in self.learned:
            return y
        down, up = (self.learned[name + part].to(self.precision) for part in (".down", ".up"))
        return y.addmm_(F.linear(x, down), up.T)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (WIDTH,), self.published[name + ".LayerNorm.weight"], self.published[name + ".LayerNorm.bias"], 1e-12)

    def head(self) -> Tensor:
        return torch.cat([self.learned[name + ".weight"] for name in ("labels", "topic", "traits")])

    def read(self, sequences: list[list[int]], seconds: list[int]) -> Tensor:
        """Return the heads' outputs for each of the states."""
        return F.linear(F.dropout(self.states(sequences, seconds), self.dropout), self.head(), F.pad(self.learned["labels.bias"], (0, TOPIC + TRAITS)))

    def states(self, sequences: list[list[int]], seconds: list[int]) -> Tensor:
        """Return the last states of all tokens, end to end. seconds says where each sequence's own text starts."""
        count = sum(map(len, sequences))
        # The CPU library compiles a kernel for each shape, so a filler rounds the number of tokens up.
        sequences, seconds = [*sequences, [0] * (64 - count % 64)], [*seconds, 0]
        lengths = [len(s) for s in sequences]
        positions = torch.cat([torch.arange(n) for n in lengths])
        segments = (positions >= torch.tensor(seconds).repeat_interleave(torch.tensor(lengths))).long()
        x = self.published["embeddings.word_embeddings.weight"][torch.tensor([token for s in sequences for token in s])]
        x = x + self.published["embeddings.position_embeddings.weight"][positions] + self.published["embeddings.token_type_embeddings.weight"][segments]
        x = F.dropout(self.norm(x, "embeddings"), self.dropout)
        sizes, masks = attention_blocks(lengths)
        for layer in (f"encoder.layer.{i}." for i in range(self.base.layers)):
            query, key, value = (self.linear(x, layer + name).float().unflatten(1, (ATTENTION_HEADS, -1)).split(sizes) for name in LINEARS[:3])
            blocks = [
                F.scaled_dot_product_attention(*(t.transpose(0, 1)[None] for t in (q, k, v)), attn_mask=mask)[0].transpose(0, 1)
                for q, k, v, mask in zip(query, key, value, masks, strict=True)
            ]
            x = self.norm(x + self.linear(torch.cat(blocks).flatten(1), layer + LINEARS[3]), layer + "attention.output")
            x = self.norm(x + self.linear(F.gelu(self.linear(x, layer + LINEARS[4])), layer + LINEARS[5]), layer + "output")
        return x[:count]

    def compare(self, earlier: Tensor, later: Tensor) -> Tensor:
        """Return, for rows of two statements' meanings, a logit for each of RELATIONS."""
        cosine = COSINE_WEIGHT * (earlier[:, :TOPIC] * later[:, :TOPIC]).sum(1, keepdim=True)
        a, b = earlier[:, TOPIC:], later[:, TOPIC:]
        inputs = torch.cat([F.dropout(torch.cat([a, b, a * b, (a - b).abs()], 1), self.dropout), cosine], 1)
        hidden = F.relu(F.linear(inputs, self.learned["hidden.weight"], self.learned["hidden.bias"]))
        return F.pad(cosine + F.linear(hidden, self.learned["out.weight"], self.learned["out.bias"]), (1, 0))


def meaning(pooled: Tensor) -> Tensor:
    """Return what statements are compared by, given the mean outputs of their tokens."""
    return torch.cat([F.normalize(pooled[:, LABEL_WIDTH : LABEL_WIDTH + TOPIC]), pooled[:, LABEL_WIDTH + TOPIC :].tanh()], 1)


def attention_blocks(lengths: list[int], size: int = 64) -> tuple[list[int], list[Tensor]]:
    """Group sequences into blocks of about size tokens, with masks that keep them apart. It spares all padding."""
    blocks: list[list[int]] = [[]]
    for length in lengths:
        if blocks[-1] and sum(blocks[-1]) + length > size:
            blocks.append([])
        blocks[-1].append(length)
    owners = [torch.arange(len(block)).repeat_interleave(torch.tensor(block)) for block in blocks]
    return [sum(block) for block in blocks], [owner[:, None] == owner for owner in owners]
