"""Train the reader of queries, and write it to internal/reader for the next build.

    train_asker.py DATA [--multilingual] [--epochs N] [--bfloat16]

It needs what train.py does, and takes a few minutes. Stored passages keep the
published model's vectors, so no store needs reindexing.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

import examples
from bases import ENGLISH, MULTILINGUAL, PACKAGE
from examples import HERE, LANGUAGES, Example, held_out
from network import GROUPS, WIDTH, Network, fresh_adapter
from roughen import mistyped, sentences

LABELS = json.loads((PACKAGE / "questions.json").read_text())
KINDS: list[str] = LABELS["kinds"]
FLAGS: list[str] = LABELS["flags"]
ATTRIBUTES = ["", *GROUPS["attribute"]]
WIDTHS = [len(KINDS), len(FLAGS), len(ATTRIBUTES)]
RANK, BATCH, TOKENS, LEARNING_RATE = 16, 48, 64, 1.2e-3
SHARPNESS = 20
# How hard a query's vector is held to the published model's, which suits much that the examples do not cover.
# It suits remarks least, and lists and requests less than other queries.
ANCHOR, LOOSE_ANCHORS = 8.0, {"remark": 0.3, "list": 1.0, "request": 1.5}
# The multilingual model was trained on paraphrases, not on questions, so it is held less hard.
HOLD = {ENGLISH: 1.0, MULTILINGUAL: 0.3}
# A passage this like a query's own is not counted against it.
TWIN = {ENGLISH: 0.55, MULTILINGUAL: 0.62}
# The multilingual asker is taught this share of the English queries.
ENGLISH_SHARE = 0.5
SMALL_TALK = {"friends", "catching-up", "chatter", "everyday"}
# A query about a speaker by name reaches the model with "I" for the name.
THIRD_PERSON = {"do I": "does I", "have I": "has I", "am I": "is I"}


@dataclass
class Query:
    text: str
    labels: list[str]
    needs: list[str] = field(default_factory=list)
    real: bool = False


def real(data: Path) -> Iterator[Query]:
    for path in sorted((HERE / "questions").glob("*.jsonl")):
        labels = dict(map(json.loads, path.read_text().splitlines()))
        yield from (Query(text, labels[name].split(), real=True) for _, name, _, text in examples.turns(data, path.stem) if name in labels)


def varied(text: str, rng: random.Random) -> str:
    if rng.random() < 0.3:
        text = re.sub(rf"\b({'|'.join(THIRD_PERSON)})\b", lambda match: THIRD_PERSON[match[0]], text)
    return mistyped(Example(text, ""), rng).text


def amid_talk(need: str, talk: list[str], rng: random.Random) -> str:
    """Return a line as it often stands in a store: beside a sentence that has nothing to do with it."""
    other = rng.choice(talk)
    first, *rest = (other[start:end] for start, end in sentences(other))
    return rng.choice([need, need, f"{first} {need}", f"{need} {[first, *rest][-1]}"])


def embed(network: Network, texts: list[str]) -> tuple[Tensor, Tensor]:
    """Return each text's vector, and the state of its first token."""
    sequences = [network.base.wrapped(network.base.ids(text.replace("\n", " ")))[:TOKENS] for text in texts]
    states = network.states(sequences, [TOKENS] * len(texts)).split([len(ids) for ids in sequences])
    return F.normalize(torch.stack([own.mean(0) for own in states])), torch.stack([own[0] for own in states])


@torch.no_grad()
def embed_all(network: Network, texts: list[str]) -> Tensor:
    return torch.cat([embed(network, texts[at : at + 64])[0] for at in range(0, len(texts), 64)])


def heads(network: Network, first: Tensor) -> list[Tensor]:
    return list(F.linear(first, network.learned["head.weight"], network.learned["head.bias"]).split(WIDTHS, 1))


def label_loss(network: Network, first: Tensor, queries: list[Query]) -> Tensor:
    kinds, flags, attributes = heads(network, first)
    # Real queries have only their kind and "leans".
    known = torch.tensor([[not q.real or flag == "leans" for flag in FLAGS] for q in queries])
    wanted = torch.tensor([[flag in q.labels for flag in FLAGS] for q in queries])
    named = torch.tensor([[name in q.labels[1:] for name in ATTRIBUTES] for q in queries]).float()
    # A request, or a real question, that names no attribute may still need one.
    named[:, 0] = (named.sum(1) == 0) & torch.tensor([q.labels[0] != "request" and not (q.real and q.labels[0] == "recall") for q in queries])
    return (
        F.cross_entropy(kinds, torch.tensor([KINDS.index(q.labels[0]) for q in queries]), label_smoothing=0.002)
        + F.binary_cross_entropy_with_logits(flags, wanted.float(), known.float(), reduction="sum") / len(queries) / 2
        + F.cross_entropy(attributes, F.normalize(named, 1)) / 2
    )


def search_loss(vectors: Tensor, needs: list[list[int]], passages: Tensor, twin: float) -> Tensor:
    """Have each passage that a query needs beat all that it does not."""
    rows = [(row, need) for row, own in enumerate(needs) for need in own]
    if not rows:
        return torch.zeros(())
    queries, targets = map(torch.tensor, zip(*rows, strict=True))
    alike = passages[targets] @ passages.T > twin
    excused = torch.zeros(len(vectors), len(passages)).index_add(0, queries, alike.float())[queries] > 0
    excused[torch.arange(len(rows)), targets] = False
    losses = F.cross_entropy((SHARPNESS * vectors @ passages.T)[queries].masked_fill(excused, -torch.inf), targets, reduction="none")
    return losses @ torch.tensor([len(needs[row]) ** -0.5 for row, _ in rows]) / len(vectors)


@torch.no_grad()
def report(network: Network, queries: list[Query], places: dict[str, int], passages: Tensor, published: Network) -> None:
    vectors, first = embed(network, [q.text for q in queries])
    right = heads(network, first)[0].argmax(1) == torch.tensor([KINDS.index(q.labels[0]) for q in queries])
    print(f"kind: {right.float().mean():.1%} of {len(queries)} right")
    for name, used in (("published", embed_all(published, [q.text for q in queries])), ("tuned", vectors)):
        nearest = (used @ passages.T).topk(10).indices.tolist()
        found = [places[need] in near for q, near in zip(queries, nearest, strict=True) for need in q.needs]
        print(f"{name}: {sum(found) / len(found):.1%} of the needed passages are among the first 10 of {len(passages)}")


@torch.no_grad()
def save(network: Network) -> None:
    """Write the adapter, and the outputs that the Go tests hold their own to."""
    save_file({name: tensor.detach() for name, tensor in network.learned.items()}, network.base.output("asker.safetensors"))
    texts = ["why is the sky blue", "Which trips did I take in 2024?", "ok thanks", "Plan me a week by the sea, café stops included."]
    texts += ["¿Dónde trabajo?", "天空为什么是蓝色的？"] if network.base == MULTILINGUAL else []
    vectors, first = embed(network, texts)
    cases = [
        {"text": text, "kind": KINDS[int(kinds.argmax())], "vector": [round(x, 5) for x in vector.tolist()]}
        for text, kinds, vector in zip(texts, heads(network, first)[0], vectors, strict=True)
    ]
    network.base.output("testdata/asked.json").write_text("[\n" + ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases) + "\n]\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--multilingual", dest="base", action="store_const", const=MULTILINGUAL, default=ENGLISH, help="train the multilingual model's asker")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--bfloat16", action="store_true", help="much faster on a CPU that has it, and much slower on others")
    args = parser.parse_args()
    torch.manual_seed(1)
    base, rng, precision = args.base, random.Random(1), torch.bfloat16 if args.bfloat16 else torch.float32
    queries = [*(Query(text, labels, needs) for labels, text, needs in examples.queries()), *real(args.data)]
    # Talk that states nothing is most of a store, and a query must pass it by.
    talk = [e.text for e in examples.written("examples", "statements") if not e.spans and e.source in SMALL_TALK]
    if base == MULTILINGUAL:
        queries = rng.sample(queries, int(ENGLISH_SHARE * len(queries))) + [Query(text, labels, needs) for labels, text, needs in examples.queries(LANGUAGES + "questions")]
        talk += [e.text for e in examples.written(LANGUAGES + "examples", "statements") if not e.spans]
    places = {text: i for i, text in enumerate(dict.fromkeys(need for q in queries for need in q.needs))}
    published = Network(base, {}, precision)
    passages = embed_all(published, [amid_talk(need, talk, rng) for need in places] + talk)
    taught = [q for q in queries if not held_out(q.text)]
    anchors = embed_all(published, [q.text for q in taught])
    print(f"{len(queries)} queries, and {len(places)} passages", flush=True)

    adapter, head = fresh_adapter(base, RANK), {"head.weight": 0.02 * torch.randn(sum(WIDTHS), WIDTH), "head.bias": torch.zeros(sum(WIDTHS))}
    network = Network(base, {name: tensor.requires_grad_() for name, tensor in (adapter | head).items()}, precision)
    network.dropout = 0.05
    optimizer = torch.optim.AdamW([{"params": adapter.values()}, {"params": head.values()}], betas=(0.8, 0.99), weight_decay=0.03, fused=True)
    order = [i for _ in range(args.epochs) for i in rng.sample(range(len(taught)), len(taught))]
    for at in range(0, len(order), BATCH):
        for group, pace in zip(optimizer.param_groups, (1, 8), strict=True):
            group["lr"] = pace * LEARNING_RATE * min(0.02 + at / len(order) / 0.05, 1 - at / len(order))
        chosen = order[at : at + BATCH]
        batch = [taught[i] for i in chosen]
        vectors, first = embed(network, [varied(q.text, rng) for q in batch])
        strayed = (1 - (vectors * anchors[chosen]).sum(1)) @ torch.tensor([LOOSE_ANCHORS.get(q.labels[0], ANCHOR) * (1 if q.needs else 0.3) for q in batch]) / len(batch)
        loss = label_loss(network, first, batch) + search_loss(vectors, [[places[need] for need in q.needs] for q in batch], passages, TWIN[base]) + HOLD[base] * strayed
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network = Network(base, network.learned)
    report(network, [q for q in queries if held_out(q.text)], places, passages, published)
    save(network)


if __name__ == "__main__":
    main()
