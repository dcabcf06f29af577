"""
Checks and times the built-in sampler on a GPU, with random 3B models.

    python python/gpu_checks.py [--device cuda:0] [--seconds 510] [--tiny]

It needs PyTorch, transformers and Triton, and no network. It prints a table, and JSON as its last line,
and exits with 1 if a check failed. A check that is unlikely to finish within --seconds is skipped.

`limit` is the most tokens a second that the measured memory bandwidth allows, if each step read only the
weights and the live keys and values. `generate` is the speed of transformers in its first six seconds, which
flatters it. `gap` is the mean difference in a token's log-probability.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

# Before transformers is imported. On a GPU it would otherwise fetch compiled kernels from the hub.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", USE_HUB_KERNELS="NO")

import torch
import transformers

from cohort_engine.adapters import size_of, write_values
from cohort_engine.architecture import Architecture
from cohort_engine.devices import find_device, release_memory
from cohort_engine.errors import InputError, first_line
from cohort_engine.messages import AdapterShape
from cohort_engine.network import Network
from cohort_engine.sampling import Prompt, Rollout, Sampler, Settings
from cohort_engine.sampling.decoder import FEWEST_GRAPH_ROWS
from cohort_engine.sampling.plain import sample_plainly

MODELS: dict[str, dict[str, Any]] = {
    "Qwen2.5-3B": {
        "model_type": "qwen2",
        "vocab_size": 151936,
        "hidden_size": 2048,
        "intermediate_size": 11008,
        "num_hidden_layers": 36,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
    },
    "Llama-3.2-3B": {
        "model_type": "llama",
        "vocab_size": 128256,
        "hidden_size": 3072,
        "intermediate_size": 8192,
        "num_hidden_layers": 28,
        "num_attention_heads": 24,
        "num_key_value_heads": 8,
    },
}
TINY = {"vocab_size": 512, "hidden_size": 96, "intermediate_size": 64, "num_hidden_layers": 2}
#: `--tiny` divides lengths and numbers of rollouts by this.
TINY_DIVISOR = 32
PROMPT_TOKENS = 128
GROUP = 8
RANK = 16
WHOLE_DISTRIBUTION: Settings = {"temperature": 1, "topP": 1, "topK": None}
#: The mean difference allowed between two computations of a token's log-probability.
GAP_ALLOWED = {torch.float32: 1e-3, torch.bfloat16: 0.08}
GENERATE_SECONDS = 6


@dataclass(frozen=True)
class Workload:
    rollouts: int
    max_tokens: int
    #: If set, so many tokens are end tokens that the lengths are geometric, with about this mean.
    mean_tokens: int | None = None


WORKLOADS = {
    "48 x 1024": Workload(48, 1024),
    "256 x 1024": Workload(256, 1024),
    "long-tailed": Workload(512, 3072, mean_tokens=768),
}

Figures = dict[str, float]


class CheckFailed(Exception):
    pass


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise CheckFailed(fault)


def seconds_of(work: Callable[[], Any], device: torch.device) -> tuple[float, Any]:
    """How long it took, with what it left running on the device, and its result."""
    synchronize: Callable[[], None] = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    synchronize()
    began = time.perf_counter()
    result = work()
    synchronize()
    return time.perf_counter() - began, result


def memory_bandwidth(device: torch.device, size: int) -> float:
    """Bytes a second, read and written, in the fastest of a few large copies."""
    source, target = torch.zeros(2, size, dtype=torch.uint8, device=device)
    return 2 * size / min(seconds_of(lambda: target.copy_(source), device)[0] for _ in range(5))


class RandomModel:
    """A model with random weights under a random adapter, and the checks that run on it."""

    def __init__(self, settings: dict[str, Any], dtype: torch.dtype, options: argparse.Namespace) -> None:
        self.device: torch.device = options.device
        self.divisor = TINY_DIVISOR if options.tiny else 1
        self.folder = Path(tempfile.mkdtemp(dir=options.folder))
        shared = {"tie_word_embeddings": True, "max_position_embeddings": 32768, "eos_token_id": None}
        # A narrow model needs larger weights for its logits to vary as much.
        sizes = {**TINY, "initializer_range": 0.1} if options.tiny else {}
        config: dict[str, Any] = settings | shared | sizes
        transformers.AutoConfig.for_model(**config).save_pretrained(self.folder)
        self.architecture = Architecture(str(self.folder), dtype)
        self.warnings: list[str] = []

    @cached_property
    def network(self) -> Network:
        torch.manual_seed(0)
        with self.device:
            model = self.architecture.loader.from_config(
                self.architecture.config, dtype=self.architecture.dtype
            )
        return Network(model.eval().requires_grad_(False), self.architecture)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.network, set(), self.warnings.append)

    def unload(self) -> None:
        """The next check that needs the model makes the same one again."""
        for name in ("sampler", "network"):
            self.__dict__.pop(name, None)

    def load_adapter(self) -> None:
        shape: AdapterShape = {"projections": self.architecture.projections, "rank": RANK, "scale": 2}
        path = self.folder / "adapter"
        with path.open("wb") as file:
            write_values(file, 0.02 * torch.randn(size_of(shape), generator=torch.Generator().manual_seed(0)))
        self.network.adapters.load({**shape, "digest": "random", "file": str(path)})

    def groups(self, rollouts: int, max_tokens: int) -> list[tuple[Prompt, int]]:
        chance, vocabulary = random.Random(0), range(self.architecture.vocabulary)
        prompts = [
            Prompt(chance.choices(vocabulary, k=PROMPT_TOKENS), None, max_tokens)
            for _ in range(0, rollouts, GROUP)
        ]
        return [(prompts[seed // GROUP], seed) for seed in range(rollouts)]

    def sample(
        self, wanted: list[tuple[Prompt, int]], settings: Settings = WHOLE_DISTRIBUTION
    ) -> list[Rollout]:
        """Any warning is a failure: the sampler has left the fast path, or has run out of memory."""
        rollouts = self.sampler.sample(wanted, settings)
        warned = " ".join(self.warnings)
        self.warnings.clear()
        require(not warned, warned)
        return rollouts

    @torch.no_grad()
    def gap(self, rollouts: list[Rollout], temperature: float = 1) -> float:
        """The mean difference in log-probability from the plain model, which reads each rollout whole."""
        gaps: list[float] = []
        for rollout in rollouts:
            ids = self.network.tensor([rollout.prompt.ids + rollout.tokens])
            logits = self.network.model(ids[:, :-1], use_cache=False).logits[0, -len(rollout.tokens) :]
            log_probs = torch.log_softmax(logits.float() / (temperature or 1), dim=-1)
            expected = log_probs.gather(1, ids.T[-len(rollout.tokens) :])[:, 0].cpu()
            gaps += (expected - torch.tensor(rollout.log_probs)).abs().tolist()
        return statistics.fmean(gaps)

    def checked_gap(self, rollouts: list[Rollout], temperature: float = 1) -> float:
        gap = self.gap(rollouts, temperature)
        require(gap < GAP_ALLOWED[self.architecture.dtype], f"Log-probabilities are off by {gap:.3g}.")
        return gap

    def check_tokens(self) -> Figures:
        """The plain loop's tokens, with too few rows and pages. A seed at a token's edge may draw another."""
        self.load_adapter()
        wanted = self.groups(3 * GROUP, 64)
        settings: Settings = {"temperature": 0.5, "topP": 1, "topK": 8}
        limits = self.sampler.limits
        self.sampler.limits = replace(limits, rows=FEWEST_GRAPH_ROWS + 4, cache_tokens=10 * PROMPT_TOKENS)
        fast = self.sample(wanted, settings)
        plain = [Rollout(prompt, seed) for prompt, seed in wanted]
        sample_plainly(self.network, plain, settings, self.sampler.end_tokens, limits)
        same = statistics.fmean(one.tokens == other.tokens for one, other in zip(fast, plain, strict=True))
        require(same > 0.85, f"Only {same:.0%} of the rollouts have the plain loop's tokens.")
        return {"sameRollouts": same, "gap": self.checked_gap(fast, settings["temperature"])}

    def compile_kernels(self) -> Figures:
        """Triton does this once on a machine, for each size of graph, so it is kept out of the timings."""
        self.load_adapter()
        rows = FEWEST_GRAPH_ROWS
        while rows <= self.sampler.limits.rows // self.divisor:
            self.sample(self.groups(rows, 2))
            rows *= 2
        return {}

    def time_sampling(self, workload: Workload, bandwidth: float) -> Figures:
        """From sleep, as in a round: making the cache and capturing the graphs are counted."""
        self.load_adapter()
        wanted = self.groups(max(2, workload.rollouts // self.divisor), workload.max_tokens // self.divisor)
        spacing = workload.mean_tokens and workload.mean_tokens // self.divisor
        self.sampler.end_tokens = set(range(0, self.architecture.vocabulary, spacing)) if spacing else set()
        self.sampler.sleep()
        seconds, rollouts = seconds_of(lambda: self.sample(wanted), self.device)
        self.sampler.sleep()
        lengths = [len(rollout.tokens) for rollout in rollouts]
        return {
            "tokens": sum(lengths),
            "longest": max(lengths),
            "tokensPerSecond": sum(lengths) / seconds,
            "limit": sum(lengths) * bandwidth / self.least_bytes_read(lengths),
            "gap": self.checked_gap(sorted(rollouts, key=lambda rollout: len(rollout.tokens))[-2:]),
            "generate": self.generate_speed([prompt for prompt, _ in wanted]),
        }

    def least_bytes_read(self, lengths: list[int]) -> float:
        """The weights at each step, and each row's keys and values for each of its tokens."""
        steps = max(*lengths, sum(lengths) / self.sampler.limits.rows)
        attended = sum(length * (PROMPT_TOKENS + length / 2) for length in lengths)
        weights = self.architecture.parameters * self.architecture.dtype.itemsize
        return steps * weights + attended * self.architecture.bytes_per_sampled_token()

    def generate_speed(self, prompts: list[Prompt]) -> float:
        """Tokens a second in its first seconds, while rows are short and none has ended. That flatters it."""
        ids = self.network.tensor([prompt.ids for prompt in prompts[: self.sampler.limits.rows]])
        generate = partial(
            self.network.model.generate,
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=True,
            top_k=0,
            max_new_tokens=prompts[0].max_tokens,
            max_time=GENERATE_SECONDS,
        )
        seconds, output = seconds_of(generate, self.device)
        return float((output.numel() - ids.numel()) / seconds)


@dataclass
class Result:
    model: str
    check: str
    status: Literal["passed", "failed", "skipped"] = "skipped"
    note: str = "There was not enough time left."
    seconds: float = 0
    figures: Figures = field(default_factory=dict)


@dataclass
class Check:
    model: RandomModel
    run: Callable[[], Figures]
    #: It starts only if this much time is left. These are generous guesses for an H100.
    seconds: float
    result: Result


def plan_checks(options: argparse.Namespace, bandwidth: float) -> list[Check]:
    checks: list[Check] = []
    for name, settings in MODELS.items():
        short = RandomModel(settings | {"num_hidden_layers": 2}, torch.float32, options)
        model = RandomModel(settings, torch.bfloat16, options)
        checks += [
            Check(short, short.check_tokens, 30, Result(name, "float32 tokens, 2 layers")),
            Check(model, model.compile_kernels, 20, Result(name, "compile kernels")),
            *(
                Check(model, partial(model.time_sampling, workload, bandwidth), 60, Result(name, label))
                for label, workload in WORKLOADS.items()
            ),
        ]
    return checks


def run_check(check: Check, others: set[RandomModel]) -> None:
    result, is_cuda = check.result, check.model.device.type == "cuda"
    print(f"{result.model}: {result.check}", file=sys.stderr, flush=True)
    result.status, result.note = "failed", "It was still running when the time ran out."
    began = time.monotonic()
    try:
        for other in others:
            other.unload()
        if is_cuda:
            release_memory(check.model.device)
            torch.cuda.reset_peak_memory_stats()
        result.figures = check.run()
        if is_cuda:
            result.figures["peakGB"] = torch.cuda.max_memory_allocated() / 1e9
        result.status, result.note = "passed", ""
    except Exception as error:
        traceback.print_exc()
        result.note = first_line(error)
    result.seconds = time.monotonic() - began


def report(machine: dict[str, object], results: list[Result]) -> int:
    """Prints the results, and returns the exit code."""
    print(", ".join(f"{name} {value}" for name, value in machine.items()))
    print(f"{'model':14}{'check':26}{'status':9}{'seconds':>7}  figures")
    for each in results:
        figures = ", ".join(
            f"{name} {value:,.0f}" if value >= 100 else f"{name} {value:.3g}"
            for name, value in each.figures.items()
        )
        print(f"{each.model:14}{each.check:26}{each.status:9}{each.seconds:7.1f}  {figures or each.note}")
    print(json.dumps({**machine, "results": [asdict(each) for each in results]}), flush=True)
    return int(any(each.status == "failed" for each in results))


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks and times the built-in sampler on a GPU.")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--seconds", type=float, default=510, help="the time that the checks may take")
    parser.add_argument("--tiny", action="store_true", help="tiny shapes, to try this program on a CPU")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    try:
        options.device = device = find_device(options.device)
    except InputError as error:
        parser.error(f"{error} Here, `--device cpu --tiny` runs without a GPU.")
    options.folder = tempfile.mkdtemp(prefix="cohort-gpu-checks-")
    bandwidth = memory_bandwidth(device, 2**24 if options.tiny else 2**31)
    machine: dict[str, object] = {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else device.type,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
        "tiny": options.tiny,
        "bandwidthGB": round(bandwidth / 1e9, 1),
    }
    checks = plan_checks(options, bandwidth)

    def work() -> None:
        # CUDA's current device belongs to the thread.
        find_device(str(device))
        for check in checks:
            if time.monotonic() + check.seconds < deadline:
                run_check(check, others={other.model for other in checks} - {check.model})

    # A kernel that hangs cannot be interrupted, so the checks have a thread that can be left behind.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(max(0, deadline - time.monotonic()))
    code = report(machine, [check.result for check in checks])
    shutil.rmtree(options.folder, ignore_errors=True)
    return code


if __name__ == "__main__":
    os._exit(main())
