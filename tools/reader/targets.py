"""Turns an example into token ids, as internal/reader does, and into what the heads should say of them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor

from bases import Base
from examples import Example, Range, Span
from network import GROUPS, MARKS
from roughen import NOBODYS, sentences

WINDOW, CONTEXT, SHORT, COMPARED = 128, 24, 20, 56
UNKNOWN = -1
CLAUSE_GROUPS = ["intent", "negation", "outcome"]
STATEMENT_GROUPS = [name for name in GROUPS if name not in (*CLAUSE_GROUPS, "bearing")]
KEPT = MARKS.index("kept")


@dataclass
class Unit:
    """A run of tokens that is classified as one: a labelled span, or a sentence that has none."""

    start: int
    end: int
    # The tokens that give its meaning: it, and the chatter around it in its sentence.
    quote: Range
    labels: dict[str, int] = field(default_factory=dict)
    span: Span | None = None
    kept: bool = False
    # The ids of its quote, after the question that it answers.
    said: list[int] = field(default_factory=list)


@dataclass
class Encoded:
    example: Example
    ids: list[int]
    second: int
    marks: Tensor  # a row for each token; UNKNOWN where the example does not say
    units: list[Unit]


def by_sentence(base: Base, text: str) -> tuple[list[int], list[Range]]:
    """Return the ids of each sentence and line break, and their ranges in the text."""
    ids, offsets = [], []
    for start, end in sorted(sentences(text) + [match.span() for match in re.finditer(r"(?<!\n\n)\n", text)]):
        own, ranges = base.pieces(text[start:end])
        ids += own
        offsets += [(start + a, start + b) for a, b in ranges]
    return ids, offsets


def lay_out(base: Base, example: Example) -> tuple[list[int], int, list[Range]]:
    """Return the ids, where the text's segment starts, and each token's range in the text."""
    ids, offsets = by_sentence(base, example.text)
    context = base.ids(example.before)
    if example.link == "above":
        context = context[:CONTEXT]
    else:
        context = context[-CONTEXT:] if len(ids) <= SHORT else []
    first, role = base.ids(example.link) + context if context else [], [] if example.role == "user" else base.ids(example.role)
    return base.wrapped(first, role + ids[:WINDOW]), len(first) + 2, [(0, 0)] * (len(first) + 2 + len(role)) + offsets[:WINDOW] + [(0, 0)]


def side_by_side(base: Base, earlier: Unit, later: Unit) -> tuple[list[int], int]:
    """Return the ids with which two statements are read together, and where the later starts."""
    first = base.ids("earlier") + earlier.said[:COMPARED]
    return base.wrapped(first, later.said[:COMPARED]), len(first) + 2


def is_kept(span: Span) -> bool:
    labels = set(span.labels)
    return not labels & (NOBODYS | {"passing"}) and not {"step", "past"} <= labels


def classes(span: Span, groups: list[str]) -> dict[str, int]:
    head, *flags = span.labels
    unknown = {head} - set(GROUPS[groups[0]]) | set(flags) - {label for name in groups[1:] for label in GROUPS[name]}
    if unknown:
        raise ValueError(f"{' '.join(span.labels)!r} has the unknown label {unknown.pop()!r}")
    chosen = {name: next((i for i, label in enumerate(GROUPS[name]) if label in flags), 0) for name in groups[1:]}
    return {groups[0]: GROUPS[groups[0]].index(head), **chosen}


def encode(base: Base, example: Example) -> Encoded:
    ids, second, offsets = lay_out(base, example)
    marks = {name: [UNKNOWN] * len(ids) for name in MARKS}

    def tokens(start: int, end: int) -> list[int]:
        return [i for i, (a, b) in enumerate(offsets) if a < end and b > start]

    def fill(name: str, where: list[int], value: int) -> None:
        for i in where:
            marks[name][i] = value

    everything, units = tokens(0, len(example.text)), []
    statements = example.layer == "statements"
    if example.layer:
        for name in ["kept"] if statements else ["clause", "verb", "object", "actor"]:
            fill(name, everything, 0)
    for span in example.spans:
        if not (inside := tokens(span.start, span.end)):
            continue
        if statements:
            fill("kept", inside, is_kept(span))
            for name in ("begins", "value", "about"):
                fill(name, inside, 0)
        fill("begins" if statements else "clause", inside[:1], 1)
        for name, ranges in zip(["value", "about"] if statements else ["verb", "object", "actor"], span.parts, strict=False):
            for start, end in ranges:
                fill(name, tokens(start, end), 1)
        labels = classes(span, STATEMENT_GROUPS if statements else CLAUSE_GROUPS)
        units.append(Unit(inside[0], inside[-1] + 1, (inside[0], inside[-1] + 1), labels, span, statements and is_kept(span)))
    for start, end in sentences(example.text):
        inside = tokens(start, end)
        if not inside:
            continue
        first, last = inside[0], inside[-1] + 1
        if stated := [unit for unit in units if unit.start < last and unit.end > first]:
            cuts = [min(first, stated[0].quote[0]), *(unit.start for unit in stated[1:]), max(last, stated[-1].end)]
            for unit, quote in zip(stated, pairwise(cuts), strict=True):
                unit.quote = quote
        else:
            units.append(Unit(first, last, (first, last), {"rule": 0} if statements else {}))
        # Tidy text teaches which words are names. German gives every noun a capital, and its names are mostly values.
        if example.source == "german":
            fill("name", [i for i in inside if marks["value"][i] != 1 and marks["about"][i] != 1], 0)
        elif example.text[start].isupper() and not example.text[start:end].istitle():
            for word in list(re.finditer(r"[^\W_]+", example.text[start:end]))[1:]:
                if not word[0].isupper() or word[0] == "I":
                    fill("name", tokens(start + word.start(), start + word.end()), word[0][0].isupper() and word[0] != "I")
    asks = example.link == "other" and example.before.endswith(("?", "？", "؟")) and len(everything) <= SHORT
    question = base.ids(example.before[sentences(example.before)[-1][0] :]) if asks else []
    for unit in units:
        leans = "leans" in unit.span.labels if unit.span else not statements
        unit.said = question * leans + ids[slice(*unit.quote)]
    return Encoded(example, ids, second, torch.tensor(list(marks.values()), dtype=torch.float).T, units)
