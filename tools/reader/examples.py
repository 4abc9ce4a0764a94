"""Reads the labelled examples, whose format docs/labels.md gives."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
MARKED = re.compile(r"\{\{([a-z_ ]+): ?(.*?)\}\}", re.DOTALL)
PART = re.compile(r"\[\[(.+?)\]\]|\(\((.+?)\)\)|<<(.+?)>>", re.DOTALL)
# This folder has examples, pairs and questions in other languages, in files that are named for their language.
LANGUAGES = "languages/"
ROLES = {"U": "user", "A": "assistant", "N": "note"}

Range = tuple[int, int]


@dataclass
class Span:
    """A labelled statement or clause. Its parts are the ranges in [[ ]], in (( )) and in << >>."""

    labels: list[str]
    start: int
    end: int
    parts: tuple[list[Range], list[Range], list[Range]] = field(default_factory=lambda: ([], [], []))


@dataclass
class Example:
    text: str
    source: str
    role: str = "user"
    before: str = ""
    # Whose the turn before is: "other", "same", or "above" for the opening of this very message.
    link: str = "other"
    spans: list[Span] = field(default_factory=list)
    # What the spans are: "statements", "clauses", or "" if the text is not labelled.
    layer: str = "statements"
    real: bool = False
    english: bool = True

    @property
    def language(self) -> str:
        return "english" if self.english else self.source


@dataclass
class Line:
    """A line of a pairs file. Its mark says how it bears on the first line of its matter."""

    example: Example
    mark: str
    matter: int


def held_out(text: str) -> bool:
    return zlib.crc32(text.encode()) % 20 == 0


def unmark(marked: str) -> tuple[str, list[Span]]:
    text, spans, read = "", [], 0
    for statement in MARKED.finditer(marked):
        text += marked[read : statement.start()]
        span, body, done = Span(statement[1].split(), len(text), 0), statement[2], 0
        for part in PART.finditer(body):
            kind = part.lastindex or 1
            text += body[done : part.start()]
            span.parts[kind - 1].append((len(text), len(text) + len(part[kind])))
            text, done = text + part[kind], part.end()
        text += body[done:]
        span.end, read = len(text), statement.end()
        spans.append(span)
    return text + marked[read:], spans


def parse(line: str, path: Path, layer: str) -> Example:
    *earlier, last = (turn if turn[:2] in ("U ", "A ", "N ") else "U " + turn for turn in line.replace("\\n", "\n").split(" || "))
    text, spans = unmark(last[2:])
    example = Example(text, path.stem.rstrip("-0123456789"), ROLES[last[0]], spans=spans, layer=layer, english=path.parents[1] == HERE)
    if earlier:
        example.before, example.link = earlier[-1][2:], "same" if earlier[-1][0] == last[0] else "other"
    return example


def written(folder: str, layer: str) -> Iterator[Example]:
    for path in sorted((HERE / folder).glob("*.txt")):
        for line in path.read_text().splitlines():
            if line.strip() and not line.startswith("#"):
                yield parse(line, path, layer)


def queries(folder: str = "questions") -> Iterator[tuple[list[str], str, list[str]]]:
    """Yield each written query of docs/questions.md: its labels, its text, and the lines that it needs."""
    for path in sorted((HERE / folder).glob("*.txt")):
        for line in path.read_text().splitlines():
            if line.strip() and not line.startswith("#"):
                labels, _, rest = line.replace("\\n", "\n").partition(": ")
                text, *needs = rest.split(" => ") if labels.split()[0] != "general" else [rest]
                yield labels.split(), text, needs


def stating_nothing(folder: str = "questions") -> Iterator[Example]:
    """Yield the queries of the kinds that tell nothing of who asks."""
    silent = ("general", "chatter", "recap", "agenda", "profile")
    return (Example(text, "questions", english=LANGUAGES not in folder) for labels, text, _ in queries(folder) if labels[0] in silent)


def personas(folder: str = "pairs") -> Iterator[list[Line]]:
    for path in sorted((HERE / folder).glob("*.txt")):
        for block in re.split(r"^#.*$", path.read_text(), flags=re.MULTILINE):
            lines, matter, layer = [], 0, "statements" if MARKED.search(block) else ""
            for line in filter(str.strip, block.splitlines()):
                matter += line[0] == "="
                lines.append(Line(parse(line[2:], path, layer), line[0], matter))
            if lines:
                yield lines


def json_lines(path: Path) -> Iterator[dict]:
    with gzip.open(path) as file:
        yield from map(json.loads, file)


def turns(data: Path, source: str) -> Iterator[tuple[str, str, str, str]]:
    """Yield the conversation, id, role and text of each turn of a public source."""
    if source == "personas":
        for chat in json_lines(data / "corpora/personas.jsonl.gz"):
            for n, turn in enumerate(chat["Best Generated Conversation"]):
                yield chat["id"], f"{chat['id']}/{n}", "user", turn.split(": ", 1)[-1]
    elif source == "transcripts":
        for path in sorted(data.glob("transcripts/*.jsonl.gz")):
            for n, entry in enumerate(json_lines(path)):
                if entry.get("type") in ("user", "assistant"):
                    content = entry["message"]["content"]
                    text = content if isinstance(content, str) else "\n".join(b["text"] for b in content if b.get("type") == "text")
                    if text.strip():
                        yield path.name, f"{path.name[:8]}/{n}", entry["type"], text
    else:
        for m in json_lines(data / ("corpora/chat.jsonl.gz" if source == "chat" else f"{source}/messages.jsonl.gz")):
            yield m["user"] + m["session"], m["id"], m.get("role", "user"), m["text"]


def real(data: Path) -> Iterator[Example]:
    """Join the labels of public text, which hold only ids and ranges, with that text."""
    for path in sorted((HERE / "labels").glob("*.jsonl")):
        labels = dict(map(json.loads, path.read_text().splitlines()))
        previous = ("", "")
        for conversation, name, role, text in turns(data, path.stem):
            if name in labels:
                before = previous[1] if previous[0] == conversation else ""
                spans = [Span(words.split(), start, end, (values, about, [])) for words, start, end, values, about in labels.pop(name)]
                yield Example(text, path.stem, role, before, spans=spans, real=True)
            previous = (conversation, text)
        if labels:
            raise SystemExit(f"{data} lacks {len(labels)} labelled turns of {path.stem}, such as {next(iter(labels))}")
