"""The published models that a reader is built on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from examples import Range

PACKAGE = Path(__file__).parents[2] / "internal/reader"


@dataclass(frozen=True)
class Base:
    repo: str
    commit: str
    layers: int
    # The layers below this one stay as published.
    first_adapted: int
    # The tokens that open a sequence, and that close each of its texts.
    opener: str
    closer: str
    # What the names of its files in internal/reader start with.
    prefix: str

    def file(self, name: str) -> str:
        return hf_hub_download(self.repo, name, revision=self.commit)

    def output(self, name: str) -> Path:
        path = PACKAGE / name
        return path.with_name(self.prefix + path.name)

    def pieces(self, text: str) -> tuple[list[int], list[Range]]:
        encoding = tokenizer(self).encode(text.replace("\n", "|"), add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def ids(self, text: str) -> list[int]:
        return self.pieces(text)[0]

    def wrapped(self, *texts: list[int]) -> list[int]:
        """Return one or two texts' ids with the special tokens around them."""
        word = tokenizer(self).token_to_id
        return [word(self.opener), *(token for ids in texts for token in (*ids, word(self.closer)))]


ENGLISH = Base("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 6, 0, "[CLS]", "[SEP]", "")
MULTILINGUAL = Base("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", 12, 3, "<s>", "</s>", "multilingual-")


@cache
def tokenizer(base: Base) -> Tokenizer:
    loaded = Tokenizer.from_file(base.file("tokenizer.json"))
    loaded.no_padding()
    loaded.no_truncation()
    return loaded
