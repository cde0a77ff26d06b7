"""Images/s of Grid-8 + prior + GoogLeNet at 128×128 in PyTorch, on batches already in memory, as JSON.

The headline figures are the best over the modes. A limit is the machine's best matrix-product rate over the model's FLOPs.
"""

import argparse
import ctypes
import json
import statistics
import time
import warnings
from collections.abc import Callable

import torch
from networks import Autoencoder, Rectifier, googlenet, triplet
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
# Without instructions for it, bf16 takes many times longer than float32.
BF16 = GPU or torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def rate(step: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(14):
        start = time.perf_counter()
        step()
        if GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return count / statistics.median(times[5:])


def flops(step: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


class Embedder(nn.Module):
    def __init__(self, layout: torch.memory_format) -> None:
        super().__init__()
        self.rectifier, self.backbone, self.layout = Rectifier(), googlenet(), layout

    def forward(self, x: Tensor) -> Tensor:
        return self.backbone(self.rectifier(x)[0].contiguous(memory_format=self.layout))


def fold_batch_norms(model: nn.Module) -> None:
    for m in list(model.modules()):
        if isinstance(m, nn.Sequential) and len(m) == 3 and isinstance(m[0], nn.Conv2d) and isinstance(m[1], nn.BatchNorm2d):
            m[0], m[1] = nn.utils.fuse_conv_bn_eval(m[0], m[1]), nn.Identity()


def measure(mode: str, batch: int, rates: dict[str, dict[str, float]], work: dict[str, float]) -> None:
    tuned = mode != "plain"
    layout = torch.channels_last if tuned else torch.contiguous_format
    model, prior = Embedder(layout), Autoencoder().requires_grad_(False)
    for module in (model, prior):
        module.to(DEVICE, memory_format=layout)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=tuned)
    x, label = torch.rand(batch, 3, 128, 128).to(DEVICE, memory_format=layout), torch.arange(batch, device=DEVICE) // 4
    mixed = torch.autocast(DEVICE, torch.bfloat16, enabled=tuned and BF16)

    def compiled(f: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
        return torch.compile(f, mode="reduce-overhead" if GPU else None) if mode == "compile" else f

    @compiled
    def loss(x: Tensor) -> Tensor:
        with mixed:
            y, deformation = model.rectifier(x)
            y = y.contiguous(memory_format=layout)
            return triplet(model.backbone(y).float(), label) + deformation + (y - prior(y).detach()).square().mean()

    def step() -> None:
        optimizer.zero_grad()
        loss(x).backward()
        optimizer.step()

    if mode != "frozen":
        rates["train"][mode] = rate(step, batch)
    work["train"] = work.get("train") or flops(step) / batch
    model.eval()
    with torch.no_grad(), mixed:
        work["embed"] = work.get("embed") or flops(lambda: model(x)) / batch
        if mode in ("frozen", "compile"):
            fold_batch_norms(model)
        run = torch.jit.freeze(torch.jit.trace(model, x, check_trace=False)) if mode == "frozen" else compiled(model)
        rates["embed"][mode] = rate(lambda: run(x), batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--modes", nargs="+", default=["plain", "tuned", "frozen"] + ["compile"] * GPU)  # slower on CPUs
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cudnn.benchmark = True
    for option in (-1, -3):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD: keep freed memory
        ctypes.CDLL(None).mallopt(option, 2**31 - 1)

    rates: dict[str, dict[str, float]] = {"train": {}, "embed": {}}
    work: dict[str, float] = {}
    for mode in args.modes:
        measure(mode, args.batch, rates, work)
    n = 8192 if GPU else 2048
    matrix = torch.randn(n, n, device=DEVICE).to(torch.bfloat16 if BF16 else torch.float32)
    peak = rate(lambda: matrix @ matrix, 2 * n**3)
    best = {f"{job}_images_per_second": max(by_mode.values(), default=0) for job, by_mode in rates.items()}
    print(json.dumps({**best, **{f"{job}_limit": peak / count for job, count in work.items()}, "by_mode": rates}, indent=1))


if __name__ == "__main__":
    main()
