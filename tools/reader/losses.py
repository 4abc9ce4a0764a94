"""What the reader is taught: the labels of tokens and spans, and how one statement bears on another."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional as F

from examples import Example, Line
from network import COLUMNS, COSINE_WEIGHT, MARKS, RELATIONS, TOPIC, TRAITS, Network, meaning
from targets import KEPT, UNKNOWN, Encoded, Unit, encode, side_by_side

MARK_WEIGHTS = torch.tensor([{"kept": 2.5, "value": 1.5, "name": 0.3, "clause": 1.5}.get(name, 1.0) for name in MARKS])
GROUP_WEIGHTS = {"attribute": 0.4, "rule": 1.0, "need": 0.1, "context": 0.3}
RELATION_OF = {"+": "unrelated", ">": "replaces", "~": "restates", "!": "fulfils"}
# Said with no word of change, one more of these replaces nothing.
ADDS_UP = {"taste", "hobby", "possession", "trip", "milestone", "goal", "skill", "friend", "relative", "allergy", "pet", "child"}
ONE_AT_A_TIME = {"home", "address", "employer", "occupation", "age", "phone", "email", "income"}
KIN = [{"home", "address", "housing"}, {"employer", "occupation", "work"}, {"tool", "setup", "convention", "decision"}, {"hobby", "routine"}]
NEWS = {"ends", "changes", "corrects", "forget"}
NEIGHBOURS, REMEMBERED = 3, 2500
# How many of a step's unrelated pairs, and of its strangers, are read together: those that the meanings alone get most wrong.
HARD_PAIRS, HARD_STRANGERS = 8, 3

# Two statements, and the index of their relation.
Pair = tuple[Unit, Unit, int]


@dataclass
class Batch:
    """Examples with the network's outputs: those of each token, and the mean and meaning of each unit."""

    items: list[Encoded]
    starts: list[int]
    outputs: Tensor
    units: list[tuple[int, Unit]]
    pooled: Tensor
    meanings: Tensor


def run(network: Network, examples: list[Example]) -> Batch:
    items = [encode(network.base, example) for example in examples]
    outputs = network.read([item.ids for item in items], [item.second for item in items])
    starts = list(accumulate((len(item.ids) for item in items), initial=0))
    units = [(n, unit) for n, item in enumerate(items) for unit in item.units]
    pooling = torch.zeros(2, len(units), len(outputs))
    for row, (n, unit) in enumerate(units):
        for side, (start, end) in enumerate([(unit.start, unit.end), unit.quote]):
            pooling[side, row, starts[n] + start : starts[n] + end] = 1 / (end - start)
    pooled, quoted = pooling @ outputs
    return Batch(items, starts, outputs, units, pooled, meaning(quoted))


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


def pair_logits(network: Network, batch: Batch, lines: list[Line]) -> tuple[Tensor, list[Pair], Tensor]:
    """Compare each line with its matter's first, and with the lines of other matters. The lines end the batch.

    Return the logits of each pair's likeliest sentences, those sentences, and whether it is of one matter.
    """
    first = len(batch.items) - len(lines)
    rows = [[row for row, (n, _) in enumerate(batch.units) if n == first + i] for i in range(len(lines))]
    width = max(map(len, rows))
    rows = [(own * width)[:width] for own in rows]
    meanings = batch.meanings[torch.tensor(rows)]
    pairs = [(i, j) for i, a in enumerate(lines) for j, b in enumerate(lines) if a.matter != b.matter or a.mark == "=" != b.mark]
    firsts, seconds = torch.tensor(pairs).T
    earlier, later = meanings[firsts], meanings[seconds]
    logits = network.compare(earlier.repeat_interleave(width, 1).flatten(0, 1), later.repeat(1, width, 1).flatten(0, 1))
    same = [lines[i].matter == lines[j].matter for i, j in pairs]
    relations = [RELATIONS.index(RELATION_OF[lines[j].mark]) if related else 0 for (_, j), related in zip(pairs, same, strict=True)]
    logits = logits.unflatten(0, (len(pairs), -1))
    stating = torch.tensor([[batch.units[row][1].kept for row in own] for own in rows]).float()
    both = (stating[firsts, :, None] + stating[seconds, None]).flatten(1)
    best = (logits.amax(2) + 100 * both).argmax(1).tolist()
    chosen = [(batch.units[rows[i][n // width]][1], batch.units[rows[j][n % width]][1], r) for (i, j), n, r in zip(pairs, best, relations, strict=True)]
    return logits.amax(1), chosen, torch.tensor(same)


def read_together(network: Network, pairs: list[Pair]) -> tuple[Tensor, Tensor]:
    """Return the logits of each pair when it is read as one text, and its relation."""
    sequences, seconds = map(list, zip(*(side_by_side(network.base, earlier, later) for earlier, later, _ in pairs), strict=True))
    firsts = torch.tensor(list(accumulate(map(len, sequences[:-1]), initial=0)))
    return network.read(sequences, seconds)[firsts, COLUMNS["bearing"]], torch.tensor([relation for _, _, relation in pairs])


def telling(logits: Tensor, pairs: list[Pair], same: Tensor) -> list[Pair]:
    """Return the pairs of one matter, and the few others that look most like one."""
    return [pairs[i] for i in (logits.amax(1) + 1000 * same).topk(min(int(same.sum()) + HARD_PAIRS, len(pairs))).indices.tolist()]


def pair_loss(network: Network, batch: Batch, lines: list[Line]) -> tuple[Tensor, list[Pair]]:
    """Return the loss of the lines' meanings, and the pairs that are worth reading together."""
    logits, pairs, same = pair_logits(network, batch, lines)
    relations = torch.tensor([relation for _, _, relation in pairs])
    loss = F.cross_entropy(logits, relations, reduction="none", label_smoothing=0.002) @ torch.where(same, 1.5, 0.25)
    first, owners = len(batch.items) - len(lines), torch.tensor([n for n, _ in batch.units])
    topics = F.normalize(torch.zeros(len(batch.items), TOPIC).index_add(0, owners, batch.meanings[:, :TOPIC])[first:])
    matters = [line.matter for line in lines if line.mark == "="]
    openers = torch.tensor([line.mark == "=" for line in lines])
    # A replacement must be near what it replaces, or it is never compared with it.
    bearing = torch.tensor([matters.index(line.matter) if line.mark in ">~!" else UNKNOWN for line in lines])
    loss = loss + F.cross_entropy(1.5 * COSINE_WEIGHT * topics @ topics[openers].T, bearing, ignore_index=UNKNOWN, reduction="sum")
    # Both ends of a replacement must be at least doubtful statements, or it is never noticed.
    stating = torch.tensor([line.mark in "=>" for line in lines])
    return loss - 0.15 * F.logsigmoid(kept_logits(batch)[first:][stating] + 2).sum(), telling(logits, pairs, same)


class StrangersLoss:
    """Teaches replacement from the labels alone, by pairing each statement with like ones from recent batches."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.meanings = torch.zeros(0, TOPIC + TRAITS)
        self.units: list[Unit] = []

    def __call__(self, batch: Batch) -> tuple[Tensor, list[Pair]]:
        """Return the loss, and the pairs that it got most wrong."""
        rows = [row for row, (n, _) in enumerate(batch.units) if batch.items[n].example.layer == "statements"]
        meanings, units = batch.meanings[rows], [batch.units[row][1] for row in rows]
        loss, hardest = torch.zeros(()), []
        if rows and len(self.units) > NEIGHBOURS:
            cosines = meanings[:, :TOPIC] @ self.meanings[:, :TOPIC].T
            stated = torch.tensor([unit.kept for unit in self.units])
            near = torch.cat([(cosines + side).topk(NEIGHBOURS).indices for side in (stated, ~stated)], 1)
            pairs = [(units[i], self.units[j]) for i, chosen in enumerate(near.tolist()) for j in chosen]
            judged = [(a, b, replaces(a, b)) for a, b in pairs + [(b, a) for a, b in pairs]]
            targets = torch.tensor([relation for _, _, relation in judged])
            own, others = meanings.repeat_interleave(near.shape[1], 0), self.meanings[near.flatten()]
            logits = self.network.compare(torch.cat([own, others]), torch.cat([others, own]))[:, RELATIONS.index("replaces")]
            errors = F.binary_cross_entropy_with_logits(logits, targets.clamp(0).float(), (targets != UNKNOWN).float(), reduction="none")
            loss, hardest = 0.08 * errors.sum(), [judged[i] for i in errors.topk(HARD_STRANGERS).indices.tolist() if targets[i] != UNKNOWN]
        self.meanings, self.units = torch.cat([self.meanings, meanings.detach()])[-REMEMBERED:], (self.units + units)[-REMEMBERED:]
        return loss, hardest


def replaces(earlier: Unit, later: Unit) -> int:
    """Say whether one person's later statement would replace their earlier one, where the labels settle it."""
    if not later.kept or later.span is None:
        return 0
    attribute, *flags = later.span.labels
    if not earlier.kept or earlier.span is None:
        return UNKNOWN if NEWS & set(flags) else 0
    old_attribute, *old_flags = earlier.span.labels
    if {"past", "adds"} & set(flags) or "past" in old_flags:
        return 0
    if attribute != old_attribute:
        return UNKNOWN if NEWS & set(flags) or any({attribute, old_attribute} <= kin for kin in KIN) else 0
    if bool(earlier.span.parts[1]) != bool(later.span.parts[1]):
        return 0
    if set(old_flags) <= {"leans", "changes"} and {"while", "chat", "planned"} & set(flags):
        return 0
    if attribute in ONE_AT_A_TIME and set(flags + old_flags) <= {"leans", "changes"} and later.span.parts[0] and not later.span.parts[1]:
        return 1
    return 0 if attribute in ADDS_UP and not (NEWS | {"not"}) & set(flags + old_flags) else UNKNOWN
