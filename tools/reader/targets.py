"""Turns an example into token ids, as internal/reader does, and into what the heads should say of them."""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor

from examples import Example, Range, Span
from network import COMMIT, GROUPS, MARKS, MODEL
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


@cache
def tokenizer() -> Tokenizer:
    loaded = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", revision=COMMIT))
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


def pieces(text: str) -> tuple[list[int], list[Range]]:
    encoding = tokenizer().encode(text.replace("\n", "|"), add_special_tokens=False)
    return encoding.ids, encoding.offsets


def lay_out(example: Example) -> tuple[list[int], int, list[Range]]:
    """Return the ids, where the text's segment starts, and each token's range in the text."""
    word = tokenizer().token_to_id
    ids, offsets = pieces(example.text)
    context = pieces(example.before)[0]
    if example.link == "above":
        context = context[:CONTEXT]
    else:
        context = context[-CONTEXT:] if len(ids) <= SHORT else []
    first = [word("[CLS]"), *([word(example.link), *context] if context else []), word("[SEP]")]
    lead = first + ([] if example.role == "user" else [word(example.role)])
    return [*lead, *ids[:WINDOW], word("[SEP]")], len(first), [(0, 0)] * len(lead) + offsets[:WINDOW] + [(0, 0)]


def side_by_side(earlier: Unit, later: Unit) -> tuple[list[int], int]:
    """Return the ids with which two statements are read together, and where the later starts."""
    word = tokenizer().token_to_id
    first = [word("[CLS]"), word("earlier"), *earlier.said[:COMPARED], word("[SEP]")]
    return [*first, *later.said[:COMPARED], word("[SEP]")], len(first)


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


def encode(example: Example) -> Encoded:
    ids, second, offsets = lay_out(example)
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
        # The model sees no capitals, so tidy text teaches it which words are names.
        if example.text[start].isupper() and not example.text[start:end].istitle():
            for word in list(re.finditer(r"[^\W_]+", example.text[start:end]))[1:]:
                if not word[0].isupper() or word[0] == "I":
                    fill("name", tokens(start + word.start(), start + word.end()), word[0][0].isupper() and word[0] != "I")
    asks = example.link == "other" and example.before.endswith("?") and len(everything) <= SHORT
    question = pieces(example.before[sentences(example.before)[-1][0] :])[0] if asks else []
    for unit in units:
        leans = "leans" in unit.span.labels if unit.span else not statements
        unit.said = question * leans + ids[slice(*unit.quote)]
    return Encoded(example, ids, second, torch.tensor(list(marks.values()), dtype=torch.float).T, units)
