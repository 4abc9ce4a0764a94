"""The English reader as the multilingual one's teacher.

Both then give meanings in one space, under one comparing network, so a store can change its reader and still link its facts.
"""

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from bases import ENGLISH, MULTILINGUAL
from examples import Example
from losses import Batch, run
from network import COMPARING, LABEL_WIDTH, TOPIC, TRAITS, WIDTH, Network, fresh
from targets import encode

RIDGE, TOPIC_WEIGHT, TRAITS_WEIGHT = 0.05, 1.5, 1.5


class Teacher:
    def __init__(self, precision: torch.dtype = torch.float32) -> None:
        self.network = Network(ENGLISH, load_file(ENGLISH.output("reader.safetensors")), precision)

    @torch.no_grad()
    def pupil(self, english: list[Example]) -> dict[str, Tensor]:
        """Return an unadapted multilingual reader, whose heads give the teacher's mean outputs as nearly as they can."""
        weights = fresh(MULTILINGUAL) | {name: t.clone() for name, t in self.network.learned.items() if name.startswith(COMPARING)}
        states, wanted = mean_states(Network(MULTILINGUAL, weights, self.network.precision), english), mean_states(self.network, english) @ self.network.head().T
        head = torch.linalg.solve(states.T @ states / len(states) + RIDGE * states.var(0).mean() * torch.eye(WIDTH), states.T @ wanted / len(states)).T
        labels, topic, traits = (part.contiguous() for part in head.split([LABEL_WIDTH, TOPIC, TRAITS]))
        return weights | {"labels.weight": 0.3 * labels, "topic.weight": topic / topic.norm(dim=1).mean(), "traits.weight": traits}

    def loss(self, batch: Batch) -> Tensor:
        """Return how far the meanings of the batch's English statements are from the teacher's."""
        english = [n for n, item in enumerate(batch.items) if item.example.english]
        if not english:
            return torch.zeros(())
        with torch.no_grad():
            taught = run(self.network, [batch.items[n].example for n in english])
        # A tokenizer may cut a long text short of a statement that the other reaches.
        alike = [len(item.units) == len(batch.items[n].units) for n, item in zip(english, taught.items, strict=True)]
        rows = [row for row, (n, _) in enumerate(batch.units) if n in english and alike[english.index(n)]]
        own, wanted = batch.meanings[rows], taught.meanings[[row for row, (n, _) in enumerate(taught.units) if alike[n]]]
        strayed = TOPIC_WEIGHT * (1 - (own * wanted)[:, :TOPIC].sum(1)) + TRAITS_WEIGHT * F.mse_loss(own, wanted, reduction="none")[:, TOPIC:].mean(1)
        return strayed.sum()


def mean_states(network: Network, examples: list[Example]) -> Tensor:
    means = []
    for at in range(0, len(examples), 32):
        items = [encode(network.base, example) for example in examples[at : at + 32]]
        states = network.states([item.ids for item in items], [item.second for item in items]).split([len(item.ids) for item in items])
        means += [own[item.second : -1].mean(0) for own, item in zip(states, items, strict=True)]
    return torch.stack(means)
