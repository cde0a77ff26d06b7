"""PyTorch twins of what `gridface bench` times: each has the same networks, loss and optimiser."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from foreign import iresnet, mobilefacenet
from networks import Autoencoder, Rectifier, googlenet, small, triplet
from torch import Tensor, nn


class Twin(nn.Module):
    """Calling it embeds; loss() is a training step's objective."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)

    def loss(self, x: Tensor) -> Tensor:
        return with_triplets(self.network(x))


def with_triplets(features: Tensor) -> Tensor:
    return triplet(features.float(), torch.arange(len(features), device=features.device) // 4)


class GridFace(Twin):
    def __init__(self) -> None:
        super().__init__(googlenet())
        self.rectifier, self.prior = Rectifier(), Autoencoder().requires_grad_(False)

    def rectify(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y, deformation = self.rectifier(x)
        return y.contiguous(memory_format=torch.contiguous_format if x.is_contiguous() else torch.channels_last), deformation

    def forward(self, x: Tensor) -> Tensor:
        return self.network(self.rectify(x)[0])

    def loss(self, x: Tensor) -> Tensor:
        y, deformation = self.rectify(x)
        return with_triplets(self.network(y)) + deformation + (y - self.prior(y).detach()).square().mean()


class InputAggregated(Twin):
    """DeepID on sets of 16 frames, the aggregation unit and the mapping unit, with a softmax over 1,000 people."""

    def __init__(self) -> None:
        shapes = (3, 20, 4), (20, 40, 3), (40, 60, 3)
        super().__init__(nn.Sequential(*(m for s in shapes for m in (nn.Conv2d(*s), nn.ReLU(True), nn.MaxPool2d(2)))))
        self.fourth, self.frame = nn.Conv2d(60, 80, 2), nn.Sequential(nn.Linear(1680, 160), nn.ReLU(True), nn.Linear(160, 32))
        self.w, self.b = nn.Parameter(torch.eye(16)), nn.Parameter(torch.zeros(32, 16))
        self.mapping = nn.Sequential(nn.BatchNorm1d(1024), nn.Linear(1024, 512), nn.ReLU(True), nn.Linear(512, 128))
        self.classifier = nn.Linear(128, 1000)

    def forward(self, x: Tensor) -> Tensor:
        x = self.network(x)
        frames = F.normalize(self.frame(torch.cat([x.flatten(1), self.fourth(x).relu().flatten(1)], 1))).view(-1, 16, 32)
        y = (frames - frames.mean(1, keepdim=True)).mT @ self.w + self.b
        return self.mapping((y @ y.mT).flatten(1) / 16)

    def loss(self, x: Tensor) -> Tensor:
        return F.cross_entropy(self.classifier(self(x)).float(), torch.arange(len(x) // 16, device=x.device))


@dataclass
class Model:
    side: int
    settings: str  # that make gridface the same model
    frames: int = 1  # in the smallest call

    def arguments(self) -> list[str]:
        recipe, *settings = self.settings.split()
        return ["--recipe", recipe, *(word for setting in settings for word in ("--set", setting))]


PLAIN = "small rectifier.grid=0 loss.name=triplet train.optimizer=sgd backbone.dropout=0"
LARGE = PLAIN + " input.width=112 input.height=112 backbone.features=512"
MODELS = {
    "gridface": Model(128, "gridface-paper train.chunk=0"),
    "iresnet50": Model(112, LARGE + " backbone.name=iresnet50"),
    "mobilefacenet": Model(112, LARGE + " backbone.name=mobilefacenet"),
    "small": Model(64, PLAIN),
    "sets": Model(48, "iagg-paper stages.sets.batch=0", 16),
}


def build(name: str) -> Twin:
    if name in ("gridface", "sets"):
        return GridFace() if name == "gridface" else InputAggregated()
    return Twin(iresnet(50) if name == "iresnet50" else mobilefacenet() if name == "mobilefacenet" else small(64))
