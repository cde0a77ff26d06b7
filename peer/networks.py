"""GridFace in plain PyTorch, written apart from the Go code: the peer for values, gradients and speed."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(i: int, o: int, k: int, s: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(i, o, k, s, k // 2, bias=False), nn.BatchNorm2d(o), nn.ReLU(True))


class Inception(nn.Module):
    def __init__(self, i: int, a: int, b0: int, b: int, c0: int, c: int, d: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([
            conv(i, a, 1),
            nn.Sequential(conv(i, b0, 1), conv(b0, b, 3)),
            nn.Sequential(conv(i, c0, 1), conv(c0, c, 5)),
            nn.Sequential(nn.MaxPool2d(3, 1, 1), conv(i, d, 1)),
        ])  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def googlenet(dim: int = 128) -> nn.Sequential:
    pool = nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(
        conv(3, 64, 7, 2), pool, conv(64, 64, 1), conv(64, 192, 3), pool,
        Inception(192, 64, 96, 128, 16, 32, 32), Inception(256, 128, 128, 192, 32, 96, 64), pool,
        Inception(480, 192, 96, 208, 16, 48, 64), Inception(512, 160, 112, 224, 24, 64, 64),
        Inception(512, 128, 128, 256, 24, 64, 64), Inception(512, 112, 144, 288, 32, 64, 64),
        Inception(528, 256, 160, 320, 32, 128, 128), pool,
        Inception(832, 256, 160, 320, 32, 128, 128), Inception(832, 384, 192, 384, 48, 128, 128),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, dim, bias=False), nn.BatchNorm1d(dim),
    )  # fmt: skip


def small(size: int, dim: int = 128) -> nn.Sequential:
    return nn.Sequential(
        conv(3, 32, 3, 2), conv(32, 64, 3, 2), conv(64, 64, 3), conv(64, 128, 3, 2), conv(128, 128, 3), conv(128, 256, 3, 2),
        nn.Flatten(), nn.Identity(), nn.Linear(256 * (size // 16) ** 2, dim, bias=False), nn.BatchNorm1d(dim),
    )  # fmt: skip


class Rectifier(nn.Module):
    q: Tensor
    corners: Tensor
    to_centre: Tensor
    from_centre: Tensor

    def __init__(self, n: int = 8, size: int = 128, centred: bool = False, shared: bool = False, gain: float = 1) -> None:
        super().__init__()

        def even(i: int, c: int) -> Inception:
            return Inception(i, c, c, c, c, c, c)

        self.n, self.size, self.gain = n, size, gain
        self.net = nn.Sequential(
            conv(3, 8, 3, 2), nn.MaxPool2d(2), conv(8, 32, 3, 2), even(32, 16), nn.MaxPool2d(2),
            even(64, 32), even(128, 32), nn.MaxPool2d(2), even(128, 64), even(256, 64), nn.MaxPool2d(2),
            nn.Flatten(), nn.Linear(256 * (size // 64) ** 2, 128), nn.ReLU(True),
        )  # fmt: skip
        self.local, self.shared = nn.Linear(128, 8 * n * n), nn.Linear(128, 8) if shared else None
        for p in self.local.parameters():
            nn.init.zeros_(p)
        c, t, e = size // n, (torch.arange(size) + 0.5) / size, [i / n for i in range(n + 1)]
        y, x = torch.meshgrid(t, t, indexing="ij")
        q = torch.stack([x, y, torch.ones_like(x)], -1).view(n, c, n, c, 3).transpose(1, 2).reshape(n * n, c * c, 3)
        corners = [[[e[j + dx], e[i + dy], 1.0] for dy in (0, 1) for dx in (0, 1)] for i in range(n) for j in range(n)]
        centre = torch.tensor([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) if centred else torch.eye(3)
        for name, value in {
            "q": q,
            "corners": torch.tensor(corners),
            "to_centre": centre,
            "from_centre": centre.inverse(),
        }.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The rectified images, and the deformation loss."""
        f = self.net(x)
        with torch.autocast(x.device.type, enabled=False):
            h = self.local(f.to(x.dtype)).view(-1, self.n**2, 8)
            if self.shared:
                h = h + self.shared(f.to(x.dtype))[:, None]
            return self.warp(x, h * self.gain)

    def warp(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        n, c = self.n, self.size // self.n
        matrices = self.from_centre @ (F.pad(h, (0, 1)).view(-1, n * n, 3, 3) + torch.eye(3, device=x.device)) @ self.to_centre

        def project(q: Tensor) -> Tensor:
            p = q @ matrices.mT
            return p[..., :2] / p[..., 2:].clamp_min(0.05)

        def apart(a: Tensor, b: Tensor) -> Tensor:
            return (a - b).norm(dim=-1).flatten(1).sum(1)

        grid = project(self.q).view(-1, n, n, c, c, 2).transpose(2, 3).reshape(-1, self.size, self.size, 2)
        m = project(self.corners).view(-1, n, n, 2, 2, 2)
        sides = apart(m[:, :, :-1, :, 1], m[:, :, 1:, :, 0]) + apart(m[:, :-1, :, 1], m[:, 1:, :, 0])
        diagonals = apart(m[:, :-1, :-1, 1, 1], m[:, 1:, 1:, 0, 0]) + apart(m[:, :-1, 1:, 1, 0], m[:, 1:, :-1, 0, 1])
        return F.grid_sample(x, grid * 2 - 1, padding_mode="border", align_corners=False), (sides + diagonals).mean() / (
            n + 1
        ) ** 2


class Autoencoder(nn.Module):
    def __init__(self, size: int = 128) -> None:
        super().__init__()
        s, leaky = size // 16, nn.LeakyReLU(0.1)
        layers: list[nn.Module] = [m for i, o in pairwise([3, 8, 12, 16, 24]) for m in (nn.Conv2d(i, o, 3, 2, 1), leaky)]
        layers += [nn.Flatten(), nn.Linear(24 * s * s, 24 * s * s), leaky, nn.Unflatten(1, (24, s, s))]
        layers += [m for i, o in pairwise([24, 24, 16, 12, 8]) for m in (nn.ConvTranspose2d(i, o, 3, 2, 1, 1), leaky)]
        self.net = nn.Sequential(*layers, nn.Conv2d(8, 3, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x - 0.5) + 0.5


def triplet(e: Tensor, label: Tensor, margin: float = 0.3) -> Tensor:
    e = F.normalize(e)
    d = (2 - 2 * e @ e.T).clamp_min(1e-8).sqrt()
    same = label[:, None] == label[None]
    valid = (same & ~torch.eye(len(e), dtype=torch.bool, device=e.device))[:, :, None] & ~same[:, None, :]
    loss = F.relu(d[:, :, None] - d[:, None, :] + margin) * valid
    return loss.sum() / (loss > 0).sum().clamp_min(1)
