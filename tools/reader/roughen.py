"""Varies examples as people vary their typing, so that no style gives a label away."""

import random
import re
from dataclasses import replace
from itertools import accumulate

from examples import Example, Range, Span

SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s)|[。！？।؟]+[」』”）]*|$)", re.MULTILINE)
NOBODYS = {"quoted", "supposed", "joking"}


def sentences(text: str) -> list[Range]:
    return [match.span() for match in SENTENCE.finditer(text)]


def keep_only(example: Example, kept: list[bool]) -> Example:
    """Drop the characters that are not kept, and the spans that are left with none."""
    at = [0, *accumulate(kept)]

    def moved(ranges: list[Range]) -> list[Range]:
        return [(at[start], at[end]) for start, end in ranges]

    spans = [Span(s.labels, at[s.start], at[s.end], (moved(s.parts[0]), moved(s.parts[1]), moved(s.parts[2]))) for s in example.spans]
    text = "".join(char for char, keep in zip(example.text, kept, strict=True) if keep)
    return replace(example, text=text, spans=[s for s in spans if s.start < s.end])


def excerpt(example: Example, start: int, end: int) -> Example:
    return keep_only(example, [start <= i < end for i in range(len(example.text))])


def joined(first: Example, second: Example) -> Example:
    text = first.text + " " + second.text
    shift = len(text) - len(second.text)

    def moved(ranges: list[Range]) -> list[Range]:
        return [(start + shift, end + shift) for start, end in ranges]

    later = [Span(s.labels, s.start + shift, s.end + shift, (moved(s.parts[0]), moved(s.parts[1]), moved(s.parts[2]))) for s in second.spans]
    return replace(first, text=text, spans=first.spans + later)


def mistyped(example: Example, rng: random.Random) -> Example:
    text = example.text
    if rng.random() < 0.15 and len(text.lower()) == len(text):
        example = replace(example, text=text.lower())
    kept = [True] * len(text)
    if rng.random() < 0.3:
        for match in re.finditer(r"(?<=[a-zA-Z])['’](?=[a-z])|[.,!?。！？।؟]+(?=\s|$)|[¿¡]" if rng.random() < 0.5 else r"[.!?。！？।؟]+$", text):
            kept[match.start() : match.end()] = [False] * len(match[0])
    elif text[-1].isalnum() and rng.random() < 0.15:
        return replace(example, text=example.text + ".")
    inner = [match.start() for match in re.finditer(r"(?<=[a-z]{2})[a-z](?=[a-z]{2})", text)]
    if inner and rng.random() < 0.1:
        kept[rng.choice(inner)] = False
    return keep_only(example, kept) if any(kept) else example


def interrupting(example: Example, others: list[Example], rng: random.Random) -> Example:
    """Now and then, put an example that stands alone after a turn that has nothing to do with it."""
    leans = any("leans" in span.labels or "corrects" in span.labels for span in example.spans)
    if example.link == "same" and rng.random() < 0.5:
        # An assistant mostly answers between two of a person's turns, and then only its answer is seen.
        answer = next((other.before for other in rng.sample(others, 30) if other.link == "other" and other.before.endswith((".", "!", "。", "।"))), "OK.")
        return replace(example, before=answer, link="other")
    if example.before or leans or example.role == "note" or rng.random() > 0.4:
        return example
    other = rng.choice(others).text
    return replace(example, before=other[rng.choice(sentences(other))[0] :], link=rng.choice(["other", "same"]))


def roughened(example: Example, chatter: list[Example], others: list[Example], rng: random.Random) -> Example:
    """Return a variant with the same labels. chatter is real talk that states nothing, and others any talk."""
    labels = {label for span in example.spans for label in span.labels}
    parts = sentences(example.text)
    if len(parts) > 1 and labels & NOBODYS and rng.random() < 0.15:
        # This is how the later part of a long message is read.
        cut = rng.choice(parts[1:])[0]
        example = replace(excerpt(example, cut, len(example.text)), before=example.text[:cut], link="above")
    elif len(parts) > 1 and example.real and not labels & (NOBODYS | {"leans"}) and rng.random() < 0.35:
        stating = [(start, end) for start, end in parts if any(start <= s.start < end for s in example.spans)]
        start, end = rng.choice(stating + parts)
        opening = example.text[: start if rng.random() < 0.15 else 0]
        example = replace(excerpt(example, start, end), before=opening, link="above")
    elif not example.real and example.layer == "statements" and example.role == "user" and not example.before and rng.random() < 0.15:
        other = rng.choice(chatter)
        other = excerpt(other, *rng.choice(sentences(other.text)))
        example = joined(example, other) if rng.random() < 0.5 else replace(joined(other, example), before="", real=False)
    if example.real and "leans" not in labels and example.link != "above" and rng.random() < 0.5:
        example = replace(example, before="")
    return mistyped(interrupting(example, others, rng), rng)
