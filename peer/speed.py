"""Images/s of one model in PyTorch, on batches already in memory, as JSON.

Each figure is the best over the modes. A limit is the machine's best matrix-product rate over the model's FLOPs.
"""

import argparse
import ctypes
import json
import resource
import statistics
import time
import warnings
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor
from torch.jit._freeze import freeze
from torch.jit._trace import trace
from torch.utils.flop_counter import FlopCounterMode
from twins import MODELS, Twin, build

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
# Without instructions for it, bf16 takes many times longer than float32.
BF16 = GPU or torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def rate(step: Callable[[], object], count: int) -> float:
    """As `gridface bench` times: the median of at least five rounds and two seconds, after two rounds to warm up."""
    calls = 10 if GPU else 1
    times: list[float] = []
    while len(times) < 7 or sum(times[2:]) < 2:
        start = time.perf_counter()
        for _ in range(calls):
            step()
        if GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return count * calls / statistics.median(times[2:])


def loader(count: int, side: int, layout: torch.memory_format) -> Callable[[], Tensor]:
    """Gives a batch on the device. For a GPU it waits as bytes in pinned memory, where a DataLoader leaves it."""
    if not GPU:
        batch = torch.rand(count, 3, side, side).contiguous(memory_format=layout)
        return lambda: batch
    pixels = torch.randint(256, (count, 3, side, side), dtype=torch.uint8).contiguous(memory_format=layout).pin_memory()
    return lambda: pixels.to(DEVICE, non_blocking=True) / 255


def flops(step: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


def for_inference(mode: str, model: Twin, x: Tensor) -> Callable[[Tensor], Tensor]:
    if mode == "compile":
        return torch.compile(model, mode="reduce-overhead" if GPU else None)
    # Freezing folds batch norm into the convolutions.
    return freeze(trace(model, x, check_trace=False)) if mode == "tuned" else model


def embedding_rate(mode: str, model: Twin, batches: Callable[[], Tensor]) -> float:
    run = for_inference(mode, model, batches())
    return rate(lambda: run(batches()).cpu(), len(batches()))


def measure(name: str, mode: str, batch: int, figures: dict[str, dict[str, float]]) -> None:
    layout = torch.contiguous_format if mode == "plain" else torch.channels_last
    model, side = build(name).to(DEVICE, memory_format=layout), MODELS[name].side  # type: ignore[call-overload]
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 1e-4, momentum=0.9, fused=mode != "plain")
    batches = loader(batch, side, layout)
    # A trace cannot hold the weights that autocast has cached.
    mixed = torch.autocast(DEVICE, torch.bfloat16, enabled=mode != "plain" and BF16, cache_enabled=False)
    loss = torch.compile(model.loss, mode="reduce-overhead" if GPU else None) if mode == "compile" else model.loss

    def step() -> None:
        optimizer.zero_grad()
        with mixed:
            value = loss(batches())
        value.backward()
        optimizer.step()

    figures["train_images_per_second"][mode] = rate(step, batch)
    if not figures["train_peak_bytes"]:
        figures["train_peak_bytes"][mode] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    model.eval()
    with torch.no_grad(), mixed:
        for key, count in (("embed_images_per_second", batch), ("embed_one_images_per_second", MODELS[name].frames)):
            figures[key][mode] = embedding_rate(mode, model, loader(count, side, layout))


def limits(name: str) -> dict[str, float]:
    n = 8192 if GPU else 2048
    matrix = torch.randn(n, n, device=DEVICE).to(torch.bfloat16 if BF16 else torch.float32)
    peak = rate(lambda: matrix @ matrix, 2 * n**3)
    model, count = build(name), 4 * MODELS[name].frames
    x = torch.rand(count, 3, MODELS[name].side, MODELS[name].side)
    return {
        "train_limit": peak * count / flops(lambda: model.loss(x).backward()),
        "embed_limit": peak * count / flops(lambda: model(x)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="gridface")
    parser.add_argument("--batch", type=int, default=48)
    # On CPUs, plain is always slower and compile has been too.
    parser.add_argument("--modes", nargs="+", choices=["tuned", "plain", "compile"], default=["tuned"] + ["compile"] * GPU)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.backends.cudnn.benchmark = True
    for option in (-1, -3):  # M_TRIM_THRESHOLD, M_MMAP_THRESHOLD: keep freed memory
        ctypes.CDLL(None).mallopt(option, 2**31 - 1)

    figures: dict[str, dict[str, float]] = defaultdict(dict)
    for mode in args.modes:
        measure(args.model, mode, args.batch, figures)
    best = {key: max(by_mode.values()) for key, by_mode in figures.items()}
    print(json.dumps({**best, **limits(args.model), "by_mode": figures}, indent=1))


if __name__ == "__main__":
    main()
