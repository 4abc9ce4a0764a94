"""Train the reader, and write it to internal/reader for the next build.

    train.py DATA [--multilingual] [--epochs N] [--bfloat16] [--resume [--new NAME...]]

DATA is a folder with the public text that labels/ refers to; docs/reader.md gives its layout.
It needs torch, safetensors, tokenizers and huggingface-hub, and takes under ten minutes an epoch on two cores with --bfloat16.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import torch
import torch.multiprocessing as mp
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional as F

import examples
from bases import ENGLISH, MULTILINGUAL
from examples import LANGUAGES, Example, Line, held_out
from losses import StrangersLoss, group_targets, kept_logits, label_losses, pair_logits, pair_loss, read_together, run, telling
from network import COLUMNS, COMPARING, LABEL_WIDTH, RELATIONS, TOPIC, TRAITS, Network, fresh, meaning
from roughen import interrupting, mistyped, roughened
from targets import KEPT, UNKNOWN, Unit, encode
from teacher import Teacher

ADAPTER, REFERENCE = "reader.safetensors", "testdata/reference.json"
WORKERS, BATCH, MATTERS, LATER_LINES = 2, 24, 8, 2
LEARNING_RATE, DROPOUT = 1.2e-3, 0.05
# An example whose loss was below this is mostly passed over in the next epoch.
LEARNED, REHEARSED = 0.15, 0.3
# The multilingual reader sees this share of the English examples in an epoch, and of the English pairs in all.
ENGLISH_SHARE = 0.12


def lessons(personas: list[list[Line]], talk: dict[str, list[Example]], rng: random.Random) -> Iterator[list[Line]]:
    """Yield, without end, a few matters of one persona, each with a few of its later lines."""
    while True:
        chosen = []
        for lines in personas:
            matters = [[first, *rng.sample(later, len(later))] for _, (first, *later) in groupby(lines, lambda line: line.matter)]
            for at in range(1, max(map(len, matters)), LATER_LINES):
                left = [[matter[0], *matter[at : at + LATER_LINES]] for matter in rng.sample(matters, len(matters)) if len(matter) > at]
                parts = -(-len(left) // MATTERS)
                chosen += [[line for matter in left[i::parts] for line in matter] for i in range(parts)]
        rng.shuffle(chosen)
        for lines in chosen:
            # To say a thing again in nearly the same words restates it.
            again = [Line(line.example, "~", line.matter) for line in lines if line.mark == "=" and line.example.role == "user" and rng.random() < 0.08]
            yield [Line(mistyped(interrupting(line.example, talk[line.example.language], rng), rng), line.mark, line.matter) for line in lines + again]


def work(worker: int, learned: dict[str, Tensor], labelled: list[Example], personas: list[list[Line]], args: argparse.Namespace) -> None:
    """Train on a share of the examples. The workers update the same weights, and never wait for each other."""
    torch.set_num_threads(1)
    torch.manual_seed(worker)
    epochs, rate = args.epochs, LEARNING_RATE * (0.6 if args.resume else 1)
    rng = random.Random(worker + epochs)
    share = labelled[worker::WORKERS]
    # An example is roughened with other talk in its own language.
    talk: dict[str, list[Example]] = defaultdict(list)
    for example in labelled:
        talk[example.language].append(example)
    chatter = {language: [e for e in own if not e.spans and e.role == "user" and e.real == e.english and e.source != "transcripts"] for language, own in talk.items()}
    network = Network(args.base, learned, torch.bfloat16 if args.bfloat16 else torch.float32)
    network.dropout = DROPOUT
    teacher = Teacher(network.precision) if args.base == MULTILINGUAL else None
    learned = {name: tensor.requires_grad_() for name, tensor in learned.items() if not (teacher and name.startswith(COMPARING))}
    # The heads start from nothing, so they learn faster than the adapter.
    paces = [{"params": [t for name, t in learned.items() if name.startswith(("labels", "out")) == fast], "pace": 4 if fast else 1} for fast in (False, True)]
    optimizer = torch.optim.AdamW(paces, rate, betas=(0.8, 0.99), weight_decay=0.03, fused=True)
    personas = personas + 2 * [lines for lines in personas if lines[0].example.source in args.new]
    pairs, strangers_loss = lessons(personas[worker::WORKERS], talk, rng), StrangersLoss(network)
    last_loss = [float(not args.new or example.source in args.new) for example in share]
    for epoch in range(epochs):
        began, totals = time.monotonic(), torch.zeros(5)
        order = [i for i, loss in enumerate(last_loss) if loss > LEARNED or rng.random() < REHEARSED]
        if teacher:
            order = [i for i in order if not share[i].english or rng.random() < ENGLISH_SHARE]
        rng.shuffle(order)
        steps = range(0, len(order), BATCH)
        for step, at in enumerate(steps):
            done = (epoch + at / len(order)) / epochs
            for group in optimizer.param_groups:
                group["lr"] = group["pace"] * rate * min(0.02 + done / 0.03, 1, (1 - done) / 0.8)
            chosen, lines = order[at : at + BATCH], next(pairs)
            varied = [roughened(e, chatter[e.language], talk[e.language], rng) for e in (share[i] for i in chosen)]
            batch = run(network, varied + [line.example for line in lines])
            losses = label_losses(batch)
            (apart, related), (strangers, mistaken) = pair_loss(network, batch, lines), strangers_loss(batch)
            together = F.cross_entropy(*read_together(network, related + mistaken), reduction="sum", label_smoothing=0.01)
            parts = torch.stack([losses.sum(), 0.7 * apart, strangers, 1.5 * together, teacher.loss(batch) if teacher else torch.zeros(())]) / BATCH
            parts.sum().backward()
            torch.nn.utils.clip_grad_norm_(learned.values(), 3)
            optimizer.step()
            optimizer.zero_grad()
            totals += parts.detach()
            for i, loss in zip(chosen, losses.tolist(), strict=False):
                last_loss[i] = loss
            if worker == 0 and (step % 100 == 99 or at == steps[-1]):
                means = "labels {:.3f}, pairs {:.3f}, strangers {:.3f}, together {:.3f}, teacher {:.3f}".format(*(totals / (step + 1)).tolist())
                print(f"epoch {epoch + 1}, {step + 1}/{len(steps)}, {time.monotonic() - began:.0f} s: {means}", flush=True)


def temperature(logits: Tensor, targets: Tensor) -> float:
    """Return the divisor of the logits that makes their chances truest."""
    return min((t / 20 for t in range(14, 50)), key=lambda t: F.cross_entropy(logits / t, targets).item())


@torch.no_grad()
def calibrate(network: Network, labelled: list[Example], personas: list[list[Line]]) -> None:
    """Scale each head by examples that were not trained on, and print how well it does on them."""
    seen: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)
    for at in range(0, len(labelled), BATCH):
        batch = run(network, labelled[at : at + BATCH])
        stated = [UNKNOWN if item.example.layer != "statements" else int(any(unit.kept for unit in item.units)) for item in batch.items]
        seen["kept"].append((F.pad(kept_logits(batch)[:, None], (1, 0)), torch.tensor(stated)))
        for name, columns in COLUMNS.items():
            seen[name].append((batch.pooled[:, columns], group_targets(batch, name)))
    for lines in personas:
        logits, pairs, same = pair_logits(network, run(network, [line.example for line in lines]), lines)
        seen["meanings"].append((logits, torch.tensor([relation for _, _, relation in pairs])))
        seen["bearing"].append(read_together(network, telling(logits, pairs, same)))
    for name, parts in seen.items():
        logits, targets = map(torch.cat, zip(*parts, strict=True))
        logits, targets = logits[targets != UNKNOWN], targets[targets != UNKNOWN]
        if not len(targets):
            continue
        scale, guesses = temperature(logits, targets), logits.argmax(1)
        hits = ((guesses == targets) & (targets > 0)).sum()
        print(f"{name}: precision {hits / (guesses > 0).sum():.1%}, recall {hits / (targets > 0).sum():.1%} of {(targets > 0).sum()}; temperature {scale}")
        if name != "meanings":
            for part in ("labels.weight", "labels.bias"):
                network.learned[part][COLUMNS.get(name, KEPT)] /= scale


@torch.no_grad()
def save(network: Network) -> None:
    """Write the adapter, and the outputs that the Go tests hold their own to."""
    base = network.base
    save_file({name: tensor.detach() for name, tensor in network.learned.items()}, base.output(ADAPTER))
    cases = json.loads(base.output(REFERENCE).read_text())
    for case in cases:
        item = encode(base, Example(case["text"], "", case["role"], case["before"], case["link"]))
        outputs = network.read([item.ids], [item.second])
        case.update(ids=item.ids, mean=[round(x, 4) for x in outputs.mean(0).tolist()])
    means = torch.tensor([case["mean"] for case in cases]).reshape(-1, LABEL_WIDTH + TOPIC + TRAITS)
    for case, chances in zip(cases, network.compare(meaning(means.roll(1, 0)), meaning(means)).softmax(1).tolist(), strict=True):
        case["after_previous"] = {name: round(chance, 5) for name, chance in zip(RELATIONS, chances, strict=True)}
    units = [Unit(0, 0, (0, 0), said=base.ids(case["text"])) for case in cases]
    together = read_together(network, [(units[i - 1], unit, 0) for i, unit in enumerate(units)])[0]
    for case, chances in zip(cases, together.softmax(1).tolist(), strict=True):
        case["beside_previous"] = {name: round(chance, 5) for name, chance in zip(RELATIONS, chances, strict=True)}
    base.output(REFERENCE).write_text("[\n" + ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases) + "\n]\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--multilingual", dest="base", action="store_const", const=MULTILINGUAL, default=ENGLISH, help="train the multilingual model's reader")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--resume", action="store_true", help="go on from the built-in reader, more gently")
    parser.add_argument("--new", nargs="+", default=[], metavar="NAME", help="with --resume, dwell on the files NAME-*.txt and rehearse the rest")
    parser.add_argument("--bfloat16", action="store_true", help="much faster on a CPU that has it, and much slower on others")
    args = parser.parse_args()
    torch.manual_seed(1)
    torch.set_num_threads(1)
    labelled = [*examples.written("examples", "statements"), *examples.written("clauses", "clauses"), *examples.stating_nothing(), *examples.real(args.data)]
    labelled = [example for example in labelled if encode(ENGLISH, example).units]
    personas = list(examples.personas())
    if args.base == MULTILINGUAL:
        labelled += [*examples.written(LANGUAGES + "examples", "statements"), *examples.stating_nothing(LANGUAGES + "questions")]
        personas = [*random.sample(personas, int(ENGLISH_SHARE * len(personas))), *examples.personas(LANGUAGES + "pairs")]
    print(f"{len(labelled)} examples, and {sum(map(len, personas))} statements in pairs", flush=True)
    if args.resume:
        start = load_file(args.base.output(ADAPTER))
    elif args.base == MULTILINGUAL:
        start = Teacher().pupil(random.sample([e for e in labelled if e.english and e.spans and len(e.text) < 80], 2500))
    else:
        start = fresh(args.base)
    learned = {name: tensor.clone().share_memory_() for name, tensor in start.items()}
    taught = [e for e in labelled if not held_out(e.text)], [p for p in personas if not held_out(p[0].example.text)]
    mp.spawn(work, (learned, *taught, args), WORKERS)
    # A round forgets some of what the last one knew. Halfway between the two is better than either.
    network = Network(args.base, {name: (tensor + start[name]) / 2 for name, tensor in learned.items()} if args.resume else learned)
    calibrate(network, [e for e in labelled if held_out(e.text) and e.english == (args.base == ENGLISH)], [p for p in personas if held_out(p[0].example.text)])
    save(network)


if __name__ == "__main__":
    main()
