"""The SOFC paper's three neural networks, in the sizes of its Table 4."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import nn

from fcwatch.arrays import Floats, Ints
from fcwatch.progress import progress_bar

Kind = Literal["BP", "LSTM", "RNN"]

_SEQUENCE = 100  # samples
_BP_WIDTHS = (16, 64, 256, 256, 32, 7)
# The paper gives none of these. An epoch of its eight-layer RNN costs as much as all the rest together.
_EPOCHS = {"BP": 10, "LSTM": 3, "RNN": 1}
_BATCH = 128
_PEAK_RATE = {"BP": 3e-3, "LSTM": 1e-2, "RNN": 1e-3}


class _Recurrent(nn.Module):
    def __init__(self, layers: nn.RNNBase, classes: int) -> None:
        super().__init__()
        self.layers = layers
        self.head = nn.Linear(layers.hidden_size, classes)

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.head(self.layers(sequences)[0][:, -1])
        return scores


def _build(kind: Kind, inputs: int, classes: int) -> nn.Module:
    if kind == "LSTM":
        return _Recurrent(nn.LSTM(inputs, 16, batch_first=True), classes)
    if kind == "RNN":
        return _Recurrent(nn.RNN(inputs, 64, num_layers=8, batch_first=True), classes)
    # Tanh, because a layer of seven ReLUs can die altogether.
    hidden = [part for a, b in pairwise((inputs, *_BP_WIDTHS)) for part in (nn.Linear(a, b), nn.Tanh())]
    return nn.Sequential(*hidden, nn.Linear(_BP_WIDTHS[-1], classes))


def _inputs(kind: Kind, series: torch.Tensor, at: torch.Tensor) -> torch.Tensor:
    """The samples `at` or, for a recurrent network, the sequences that end there."""
    return series[at if kind == "BP" else (at[:, None] + torch.arange(1 - _SEQUENCE, 1)).clamp(min=0)]


def fit_network(
    kind: Kind, series: Floats, at: Ints, codes: Ints, seed: int
) -> Callable[[Floats, Ints], Ints]:
    """Learn that the rows `at` of a time series have `codes`; return what gives codes for any series."""
    torch.set_num_threads(1)  # so that a seed repeats, and times compare with the SVM's
    torch.manual_seed(seed)
    network = _build(kind, series.shape[1], int(codes.max()) + 1)
    rows, ends, targets = torch.tensor(series, dtype=torch.float32), torch.tensor(at), torch.tensor(codes)
    batches = [batch for _ in range(_EPOCHS[kind]) for batch in torch.split(torch.randperm(len(at)), _BATCH)]
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PEAK_RATE[kind], total_steps=len(batches))
    # Gradients fade to denormal floats over 100 steps, and many processors are very slow at those.
    torch.set_flush_denormal(True)
    try:
        with progress_bar(f"Training {kind}", len(batches), "batches") as bar:
            for batch in batches:
                optimiser.zero_grad()
                loss = nn.functional.cross_entropy(network(_inputs(kind, rows, ends[batch])), targets[batch])
                torch.autograd.backward(loss)
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                bar.update()
    finally:
        torch.set_flush_denormal(False)

    def classify(series: Floats, at: Ints) -> Ints:
        rows = torch.tensor(series, dtype=torch.float32)
        with torch.inference_mode():
            parts = [
                network(_inputs(kind, rows, ends)).argmax(1) for ends in torch.split(torch.tensor(at), _BATCH)
            ]
        return np.asarray(torch.cat(parts))

    return classify
