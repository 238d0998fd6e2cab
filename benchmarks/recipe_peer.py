"""The dense recipe of `semi_supervised_sae` as a plain PyTorch loop, for ten even classes.

It projects the rows once, and does all but the reconstruction on their principal axes.
"""

import math

import keras
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from keras_sae import models

_CLASSES = 10
_BATCH_SIZE = 512
_LEARNING_RATE = 5e-3
_RADIUS = 0.25
_NOISE = 1.2
_ENTROPY = 0.3


class Recipe(nn.Module):
    """Takes its scaling, axes, flows and spacing from an adapted model."""

    def __init__(self, adapted: models.SupervisedAutoencoder) -> None:
        super().__init__()
        self.scaler = adapted.scaler
        self.axes, self.offset = map(torch.tensor, adapted.noise.projection.get_weights())
        self.slopes = torch.tensor(adapted.noise.slopes.numpy())
        self.drifts = torch.tensor(adapted.noise.drifts.numpy())
        self.step_length = _RADIUS * float(adapted.spacing.numpy())
        features, components = self.axes.shape
        self.encoder = nn.Sequential(*_block(components, 512), *_block(512, 256))
        self.head = _dense(256, _CLASSES)
        self.decoder = nn.Sequential(_dense(256, 64), _dense(64, features))

    def fit(self, images: np.ndarray, y: np.ndarray, epochs: int) -> None:
        x = self._scaled(images)
        z = x @ self.axes - self.offset
        labels = torch.tensor(y, dtype=torch.long)
        optimizer = torch.optim.Adam(self.parameters(), _LEARNING_RATE, eps=1e-7, fused=True)
        for epoch in range(epochs):
            progress = (epoch + 0.5) / epochs
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - progress))
            for rows in _order(labels).split(_BATCH_SIZE):
                optimizer.zero_grad()
                self._loss(x[rows], z[rows], labels[rows]).backward()
                optimizer.step()

    def classes(self, images: np.ndarray) -> np.ndarray:
        z = self._scaled(images) @ self.axes - self.offset
        return self._log_probabilities(z).argmax(1).numpy()

    def _scaled(self, images: np.ndarray) -> Tensor:
        return torch.tensor(keras.ops.convert_to_numpy(self.scaler(images))).flatten(1)

    def _log_probabilities(self, z: Tensor) -> Tensor:
        return self.head(self.encoder(z)).log_softmax(1)

    def _loss(self, x: Tensor, z: Tensor, labels: Tensor) -> Tensor:
        codes = self.encoder(z)
        logs = self.head(codes).log_softmax(1)
        probabilities = logs.exp()
        supervised = functional.nll_loss(logs, labels, ignore_index=-1)
        reconstruction = functional.mse_loss(self.decoder(codes), x)
        entropy = -(probabilities * logs).sum(1).mean()
        shares = (probabilities.sum(0) + 1) / (len(z) + _CLASSES)
        imbalance = -(_CLASSES * shares).log().mean()
        consistency = self._consistency(z[_doubtful_rows(probabilities.detach())])
        return supervised + reconstruction + _ENTROPY * entropy + imbalance + consistency

    def _consistency(self, z: Tensor) -> Tensor:
        clean = z.clone().requires_grad_()
        logs = self._log_probabilities(clean)
        before = logs.detach()
        leader = functional.one_hot(before.argmax(1), _CLASSES)
        push = (before / 3 - 1e4 * leader).softmax(1) - leader
        (slope,) = torch.autograd.grad(logs, clean, push)
        moved = self._with_noise(z) + self.step_length * functional.normalize(slope)
        after = self._log_probabilities(moved)
        return functional.kl_div(after, before, reduction="batchmean", log_target=True)

    def _with_noise(self, z: Tensor) -> Tensor:
        rows, width = z.shape
        amounts = _NOISE / 2 * torch.randn(rows, 1, len(self.drifts) // width)
        for _ in range(2):
            flows = torch.addmm(self.drifts, z, self.slopes).view(rows, -1, width)
            z = z + (amounts @ flows)[:, 0]
        return z


def _dense(features: int, units: int) -> nn.Linear:
    layer = nn.Linear(features, units)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _block(features: int, units: int) -> list[nn.Module]:
    return [_dense(features, units), nn.LayerNorm(units, eps=1e-3), nn.GELU()]


def _order(labels: Tensor) -> Tensor:
    """Each unlabeled row once, and the labeled ones until they are an eighth of all."""
    labeled = torch.nonzero(labels >= 0)[:, 0]
    unlabeled = torch.nonzero(labels < 0)[:, 0]
    draws = math.ceil(len(unlabeled) / 7)
    rows = torch.cat([unlabeled, labeled[torch.arange(draws) % len(labeled)]])
    return rows[torch.randperm(len(rows))]


def _doubtful_rows(probabilities: Tensor) -> Tensor:
    rivals = probabilities.scatter(1, probabilities.argmax(1, keepdim=True), 0)
    doubt = rivals.sum(1).sqrt()
    keys = (doubt + 0.1 * doubt.mean()) / (1 - torch.rand(len(doubt)))
    return keys.topk(len(keys) // 3).indices
