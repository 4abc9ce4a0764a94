"""What the reader is taught: the labels of tokens and spans, and how one statement bears on another."""

from collections import deque
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional as F

from examples import Line
from network import COLUMNS, COSINE_WEIGHT, MARKS, RELATIONS, TOPIC, Network, meaning
from targets import KEPT, UNKNOWN, Encoded, Unit

MARK_WEIGHTS = torch.tensor([{"kept": 2.5, "value": 1.5, "name": 0.3, "clause": 1.5}.get(name, 1.0) for name in MARKS])
GROUP_WEIGHTS = {"attribute": 0.4, "rule": 1.0, "need": 0.1, "context": 0.3}
RELATION_OF = {"+": "unrelated", ">": "replaces", "~": "restates", "!": "fulfils"}
# Said with no word of change, one more of these replaces nothing.
ADDS_UP = {"taste", "hobby", "possession", "trip", "milestone", "goal", "skill", "friend", "relative"}


@dataclass
class Batch:
    """Examples with the network's outputs: those of each token, and their mean over each unit."""

    items: list[Encoded]
    starts: list[int]
    outputs: Tensor
    units: list[tuple[int, Unit]]
    pooled: Tensor


def run(network: Network, items: list[Encoded]) -> Batch:
    outputs = network.read([item.ids for item in items], [item.second for item in items])
    starts = list(accumulate((len(item.ids) for item in items), initial=0))
    units = [(n, unit) for n, item in enumerate(items) for unit in item.units]
    pooling = torch.zeros(len(units), len(outputs))
    for row, (n, unit) in enumerate(units):
        pooling[row, starts[n] + unit.start : starts[n] + unit.end] = 1 / (unit.end - unit.start)
    return Batch(items, starts, outputs, units, pooling @ outputs)


def kept_logits(batch: Batch) -> Tensor:
    """Return, for each example, the highest logit that one of its tokens is kept."""
    own = (batch.outputs[start + item.second : end - 1, KEPT] for item, start, end in zip(batch.items, batch.starts, batch.starts[1:], strict=False))
    return torch.stack([logits.max() for logits in own])


def group_targets(batch: Batch, name: str) -> Tensor:
    return torch.tensor([unit.labels.get(name, UNKNOWN) for _, unit in batch.units])


def label_losses(batch: Batch) -> Tensor:
    """Return each example's loss."""
    lengths = torch.tensor([len(item.ids) for item in batch.items])
    marks = torch.cat([item.marks for item in batch.items])
    errors = F.binary_cross_entropy_with_logits(batch.outputs[:, : len(MARKS)], marks.clamp(0), reduction="none") * (marks != UNKNOWN)
    owners = torch.arange(len(lengths)).repeat_interleave(lengths)
    losses = torch.zeros(len(lengths)).index_add(0, owners, errors @ MARK_WEIGHTS) / (4 * lengths.sqrt())
    stated = torch.tensor([item.example.layer == "statements" for item in batch.items])
    keeps = torch.tensor([float(any(unit.kept for unit in item.units)) for item in batch.items])
    losses = losses + stated * F.binary_cross_entropy_with_logits(kept_logits(batch), keeps, reduction="none")
    owners = torch.tensor([n for n, _ in batch.units])
    for name, columns in COLUMNS.items():
        errors = F.cross_entropy(batch.pooled[:, columns], group_targets(batch, name), ignore_index=UNKNOWN, reduction="none")
        losses = losses.index_add(0, owners, GROUP_WEIGHTS.get(name, 0.6) * errors)
    return losses


def pair_logits(network: Network, batch: Batch, lines: list[Line]) -> tuple[Tensor, Tensor, Tensor]:
    """Compare each matter's first line with all other lines, which end the batch.

    Return the logits of each pair's likeliest sentences, its relation, and whether it is of one matter.
    """
    first = len(batch.items) - len(lines)
    rows = [[row for row, (n, _) in enumerate(batch.units) if n == first + i] for i in range(len(lines))]
    width = max(map(len, rows))
    meanings = meaning(batch.pooled)[torch.tensor([(own * width)[:width] for own in rows])]
    pairs = [(i, j) for i, a in enumerate(lines) if a.mark == "=" for j in range(len(lines)) if j != i]
    earlier, later = (meanings[torch.tensor(side)] for side in zip(*pairs, strict=True))
    logits = network.compare(earlier.repeat_interleave(width, 1).flatten(0, 1), later.repeat(1, width, 1).flatten(0, 1))
    same = [lines[i].matter == lines[j].matter for i, j in pairs]
    relations = [RELATIONS.index(RELATION_OF[lines[j].mark]) if related else 0 for (_, j), related in zip(pairs, same, strict=True)]
    return logits.unflatten(0, (len(pairs), -1)).amax(1), torch.tensor(relations), torch.tensor(same)


class PairLoss:
    """Teaches relations. It remembers recent talk that replaces nothing, and sets the nearest of it against each statement."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.talk: deque[Tensor] = deque(maxlen=120)

    def __call__(self, batch: Batch, lines: list[Line]) -> Tensor:
        logits, relations, same = pair_logits(self.network, batch, lines)
        loss = F.cross_entropy(logits, relations, reduction="none", label_smoothing=0.002) @ torch.where(same, 1.0, 0.6)
        meanings, first = meaning(batch.pooled), len(batch.items) - len(lines)
        owners = torch.tensor([n for n, _ in batch.units])
        topics = F.normalize(torch.zeros(len(batch.items), TOPIC).index_add(0, owners, meanings[:, :TOPIC])[first:])
        matters = [line.matter for line in lines if line.mark == "="]
        openers = torch.tensor([line.mark == "=" for line in lines])
        # A replacement must be near what it replaces, or it is never compared with it.
        bearing = torch.tensor([matters.index(line.matter) if line.mark in ">~!" else UNKNOWN for line in lines])
        loss = loss + 0.5 * F.cross_entropy(1.5 * COSINE_WEIGHT * topics @ topics[openers].T, bearing, ignore_index=UNKNOWN, reduction="sum")
        loss = loss - 0.15 * F.logsigmoid(kept_logits(batch)[first:][openers]).sum()

        talk = meanings[torch.tensor([n < first and replaces_nothing(batch.items[n], unit) for n, unit in batch.units])]
        stated = meanings[torch.tensor([unit.kept or n >= first and lines[n - first].mark == "=" for n, unit in batch.units])]
        if self.talk and len(talk):
            recent = torch.cat(list(self.talk))
            nearest = recent[(stated[:, :TOPIC] @ recent[:, :TOPIC].T).argmax(1)]
            alike = recent[(talk[:, :TOPIC] @ recent[:, :TOPIC].T).argmax(1)]
            earlier = torch.cat([stated, alike, stated.repeat_interleave(len(talk), 0)])
            later = torch.cat([nearest, talk, talk.repeat(len(stated), 1)])
            loss = loss + 0.2 * F.softplus(self.network.compare(earlier, later)[:, RELATIONS.index("replaces")]).sum()
        if len(talk):
            self.talk.append(talk.detach())
        return loss


def replaces_nothing(item: Encoded, unit: Unit) -> bool:
    if item.example.layer != "statements":
        return False
    return unit.span is None or not unit.kept or item.example.real and len(unit.span.labels) == 1 and unit.span.labels[0] in ADDS_UP
