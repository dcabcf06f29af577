"""Chooses between the fast path and the plain loop, and holds the fast path's memory between calls."""

from collections.abc import Callable
from contextlib import nullcontext

import torch

from ..devices import is_out_of_memory, release_memory
from ..errors import NonRetryableError, first_line
from ..network import Network
from .attention import PAGE, PAGED_ATTENTION
from .decoder import Decoder
from .graphs import CaptureError, Graphs
from .packed_weights import PackedWeights
from .plain import sample_plainly
from .rollouts import Prompt, Rollout, Settings
from .scheduler import Limits, Scheduler, cache_pages
from .suitability import TOLERANCE, plain_loop_warning, self_check, why_plain

#: What keys and values may take: a share of a GPU, and elsewhere a fixed amount.
CACHE_SHARE = 0.4
CACHE_BYTES = 2 * 2**30


def limits_for(network: Network) -> Limits:
    """They do not depend on what is free just now, so that a retry forms the same batches."""
    token_bytes = network.architecture.bytes_per_sampled_token()
    if network.device.type == "cuda":
        room = CACHE_SHARE * torch.cuda.get_device_properties(network.device).total_memory
        return Limits(rows=256, cache_tokens=int(room // token_bytes), prefill_tokens=16384, steps=16)
    # Here a look at the results costs nothing, and a finished row would cost as much as a running one.
    return Limits(rows=128, cache_tokens=CACHE_BYTES // token_bytes, prefill_tokens=2048, steps=1)


class Sampler:
    """
    Making one checks the fast path against the plain model. Between calls, weights and adapters may change
    in place. Call `sleep` before any of their tensors is moved or replaced.
    """

    def __init__(self, network: Network, end_tokens: set[int], warn: Callable[[str], None]) -> None:
        self.network = network
        self.end_tokens = end_tokens
        self.warn = warn
        self.limits = limits_for(network)
        self.decoder: Decoder | None = None
        self.packed = PackedWeights(network)
        #: Why the plain loop is used. Each call repeats it, because one process may serve several runs.
        self.fallback: str | None = None
        if reason := why_plain(network.architecture.config) or self.why_check_fails():
            self.fall_back(reason)

    @torch.no_grad()
    def sample(self, wanted: list[tuple[Prompt, int]], settings: Settings) -> list[Rollout]:
        """A rollout for each prompt and seed, under the network's present weights and adapter."""
        limits = self.limits
        while wanted:
            rollouts = [Rollout(prompt, seed) for prompt, seed in wanted]
            try:
                self.complete(rollouts, settings, limits)
                if self.fallback:
                    self.warn(self.fallback)
                return rollouts
            except CaptureError as error:
                self.fall_back(self.failure_warning(error))
            except Exception as error:
                if not is_out_of_memory(error):
                    # The cache may hold numbers that are not finite.
                    self.sleep()
                    raise
                limits = self.halved(limits, [prompt for prompt, _ in wanted])
            # Only here has the exception let go of the attempt's tensors.
            self.sleep()
        return []

    def sleep(self) -> None:
        """Frees the cache and the graphs. The next call makes them again."""
        self.decoder = None
        if self.network.device.type != "cpu":
            release_memory(self.network.device)

    def fall_back(self, reason: str) -> None:
        self.fallback = reason
        # The plain loop does not read this copy of the weights.
        self.packed.stacks.clear()

    def complete(self, rollouts: list[Rollout], settings: Settings, limits: Limits) -> None:
        if self.fallback:
            sample_plainly(self.network, rollouts, settings, self.end_tokens, limits)
            return
        pages = cache_pages([rollout.prompt for rollout in rollouts], limits)
        if self.decoder is not None and self.decoder.cache.pages < pages:
            self.sleep()
        if self.decoder is None:
            self.decoder = Decoder(self.network, self.limits.rows, pages, self.new_graphs())
        # It spares each operation some bookkeeping, which a CUDA graph spares anyway.
        mode = torch.inference_mode() if self.network.device.type == "cpu" else nullcontext()
        with self.network.attention(PAGED_ATTENTION), self.packed.computing(), mode:
            Scheduler(self.decoder, rollouts, limits, pages).run(settings, self.end_tokens)

    def new_graphs(self) -> Graphs | None:
        return Graphs() if self.network.device.type == "cuda" else None

    def halved(self, limits: Limits, prompts: list[Prompt]) -> Limits:
        """Half of what an attempt used that ran out of memory."""
        rows = min(limits.rows, len(prompts))
        if rows == 1:
            self.sleep()
            longest = max(prompt.full_length for prompt in prompts)
            raise NonRetryableError(
                f"Memory on {self.network.device} ran out on a single sequence of {longest} tokens. "
                "Lower `sampling.maxTokens`, set `precision: bfloat16`, or use a larger device."
            )
        self.warn(
            f"Memory on {self.network.device} ran out, so sampling starts again with fewer rollouts at once. "
            "Free the device, or lower `shardSize`."
        )
        prompt_tokens = sum(len(prompt.ids) for prompt in dict.fromkeys(prompts))
        return Limits(
            rows=rows // 2,
            cache_tokens=PAGE * cache_pages(prompts, limits) // 2,
            prefill_tokens=min(limits.prefill_tokens, prompt_tokens) // 2,
            steps=limits.steps,
        )

    def why_check_fails(self) -> str | None:
        try:
            error = self_check(self.network, self.packed, self.new_graphs())
        except Exception as failure:
            if is_out_of_memory(failure):
                raise
            return self.failure_warning(failure)
        if error <= TOLERANCE[self.network.architecture.dtype]:
            return None
        cause = f"the fast path differed from the plain model by {error:.1%} in its check"
        return plain_loop_warning(self.network.architecture.config, cause)

    def failure_warning(self, error: Exception) -> str:
        return plain_loop_warning(
            self.network.architecture.config, f"the fast path failed ({first_line(error)})"
        )
