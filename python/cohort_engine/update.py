"""A round's optimiser steps, for an adapter or all weights. engines/onnx/update.ts is the reference."""

import math
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

import torch

from .devices import is_out_of_memory
from .errors import NonRetryableError, OutOfMemory
from .loss import TOTALS, TokenTerms
from .messages import Batch, StepReport, TrainingSequence, UpdateRequest
from .micro_batches import MicroBatch, plan_micro_batches
from .network import Network
from .optimiser import AdamW
from .packing import longest_packed
from .passes import backward_micro_batch, score_micro_batch
from .ranks import Ranks, shard_of
from .serve import Reporter
from .user_loss import UserLoss, user_loss_in

MICRO_BATCH_TOKENS = {"cpu": 2048, "mps": 2048, "cuda": 16384}
#: On a CPU the budget is lowered to what needs no checkpoints, but no further than these allow: with fewer
#: rows products are slow, and a group that is cut in two has its prompt read twice.
FEWEST_TOKENS = 512
PROMPTS_PER_BUDGET = 6
#: What the activations of layers that are not checkpointed may take: a share of what is free on a GPU, and
#: elsewhere a fixed amount.
ACTIVATION_SHARE = 0.4
ACTIVATION_BYTES = 2**30
#: A forward and a backward pass cost about this many forward passes.
BACKWARD_COST = 3


class Trainable(Protocol):
    """The weights that an update changes."""

    network: Network
    optimiser: AdamW

    def reference(self) -> AbstractContextManager[Network]:
        """The base model, for the KL term."""

    def gradients(self) -> tuple[list[torch.Tensor], float]:
        """The sums over all ranks' backward passes, for the optimiser's weights; and their global norm."""

    def zero_gradients(self) -> None: ...


@dataclass
class Work:
    """One of this rank's micro-batches, and the log-probabilities [tokens] that its loss compares with."""

    sequences: list[TrainingSequence]
    micro_batch: MicroBatch
    old: torch.Tensor | None = None
    reference: torch.Tensor | None = None


class Update:
    def __init__(
        self, trainable: Trainable, request: UpdateRequest, ranks: Ranks, reporter: Reporter
    ) -> None:
        self.trainable = trainable
        self.network = trainable.network
        self.request = request
        self.ranks = ranks
        self.reporter = reporter
        self.budget = request.get("microBatchTokens") or self.default_budget()
        #: For each step.
        self.plans = [self.plan(batch) for batch in request["batches"]]
        self.everything = [work for plan in self.plans for work in plan]
        self.needs_old = [work for plan in self.plans[1:] for work in plan]
        self.needs_reference: list[Work] = []
        self.user_loss: UserLoss | None = None
        self.passes_done = 0

    def run(self) -> list[StepReport]:
        settings = self.request["loss"]
        with user_loss_in(settings["objective"]) as self.user_loss:
            if settings["kl"] > 0 or (self.user_loss and self.user_loss.reads_reference):
                self.needs_reference = self.everything
            return self.take_steps()

    def take_steps(self) -> list[StepReport]:
        """Scoring comes first, while the weights are the old ones. Its time counts to the first step."""
        began = time.perf_counter()
        if self.network.packing_warning:
            # Each update repeats it, because one process may serve several runs.
            self.reporter.warn(self.network.packing_warning)
        if self.needs_reference:
            with self.trainable.reference() as reference:
                for work in self.needs_reference:
                    work.reference = self.score(reference, work)
        for work in self.needs_old:
            work.old = self.score(self.network, work)

        steps = []
        for batch, plan in zip(self.request["batches"], self.plans, strict=True):
            steps.append(self.step(batch, plan, began))
            began = time.perf_counter()
        return steps

    def default_budget(self) -> int:
        """
        A CPU loses time if it has to checkpoint layers, and gains nothing from a large micro-batch. Full
        weights do gain, since FSDP gathers and reduces them for each.
        """
        architecture, device = self.network.architecture, self.network.device
        most = MICRO_BATCH_TOKENS[device.type]
        if device.type != "cpu" or self.network.head.weight.requires_grad:
            return most
        fitting = ACTIVATION_BYTES // (len(architecture.layers) * architecture.activation_bytes())
        prompts = [len(each["promptIds"]) for batch in self.request["batches"] for each in batch["sequences"]]
        return min(most, max(fitting, FEWEST_TOKENS, PROMPTS_PER_BUDGET * max(prompts, default=0)))

    def plan(self, batch: Batch) -> list[Work]:
        sequences = batch["sequences"]
        if not sequences:
            return []
        plans = plan_micro_batches(
            sequences, budget=self.budget, longest_packed=longest_packed(self.network), ranks=self.ranks.size
        )
        return [Work(sequences, micro_batch) for micro_batch in plans[self.ranks.rank]]

    def score(self, network: Network, work: Work) -> torch.Tensor:
        with self.running(work.micro_batch, cost=1):
            return score_micro_batch(network, work.sequences, work.micro_batch, self.request["temperature"])

    def step(self, batch: Batch, plan: list[Work], began: float) -> StepReport:
        totals = torch.zeros(len(TOTALS), dtype=torch.float64)
        report: StepReport = {
            "learningRate": batch["rate"],
            "gradientNorm": None,
            "totals": {},
            "skipped": "no signal",
            "seconds": 0,
        }
        if plan:
            sums = torch.stack([self.backward(work) for work in plan])
            totals = self.ranks.add_up(sums.cpu().double().sum(dim=0))
            report["gradientNorm"] = self.apply_gradient(batch)
            report["skipped"] = "non-finite gradient" if report["gradientNorm"] is None else None
        finite = [total if math.isfinite(total) else None for total in totals.tolist()]
        report["totals"] = {"count": batch["divisor"], **dict(zip(TOTALS, finite, strict=True))}
        report["seconds"] = time.perf_counter() - began
        return report

    def backward(self, work: Work) -> torch.Tensor:
        with self.running(work.micro_batch, cost=BACKWARD_COST):
            self.network.checkpointed_layers = self.layers_to_checkpoint(work.micro_batch)
            terms = terms_of(work, self.network.device)
            if self.request["loss"]["objective"] == "gspo" and work.old is not None:
                now = score_micro_batch(
                    self.network, work.sequences, work.micro_batch, self.request["temperature"]
                )
                terms.mean_log_ratios = rollout_means(now - work.old, terms.mask, work)
            return backward_micro_batch(
                self.network, work.sequences, work.micro_batch, terms, self.request, self.user_loss
            )

    def apply_gradient(self, batch: Batch) -> float | None:
        """The gradient's norm before clipping. None if it is not finite: then nothing changes."""
        gradients, summed_norm = self.trainable.gradients()
        scale = 1 / max(1, batch["divisor"])
        norm = scale * summed_norm
        if math.isfinite(norm):
            self.trainable.optimiser.step(gradients, scale, norm, batch["rate"], self.request["optimiser"])
        self.trainable.zero_gradients()
        return norm if math.isfinite(norm) else None

    def layers_to_checkpoint(self, batch: MicroBatch) -> int:
        """As few as memory allows, since each is computed twice. A given budget says that memory is short."""
        architecture, device = self.network.architecture, self.network.device
        if "microBatchTokens" in self.request:
            return len(architecture.layers)
        room: float = ACTIVATION_BYTES
        if device.type == "cuda":
            cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
            # Under FSDP a step's first backward pass has yet to allocate the gradients.
            weights = self.trainable.optimiser.weights
            gradients = sum(
                shard_of(each).nbytes for each in weights if each.requires_grad and each.grad is None
            )
            room = ACTIVATION_SHARE * max(0, torch.cuda.mem_get_info(device)[0] + cached - gradients)
        kept = int(room // (max(1, batch.tokens) * architecture.activation_bytes()))
        return max(0, len(architecture.layers) - kept)

    @contextmanager
    def running(self, batch: MicroBatch, *, cost: int) -> Iterator[None]:
        """Reports progress after a pass. If memory runs out, the other ranks cannot be told to go back."""
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            if is_out_of_memory(error):
                raise self.memory_error(batch) from error
            raise
        self.passes_done += cost
        passes = len(self.needs_reference) + len(self.needs_old) + BACKWARD_COST * len(self.everything)
        self.reporter.done(self.passes_done / passes)

    def memory_error(self, batch: MicroBatch) -> Exception:
        device = self.network.device
        if len(batch.indices) <= 1 and "microBatchTokens" in self.request:
            return NonRetryableError(
                f"Memory on {device} ran out on a single sequence of {max(1, batch.tokens)} tokens. "
                "Lower `sampling.maxTokens`, set `precision: bfloat16`, or use a larger device."
            )
        smaller = max(1, min(self.budget, batch.tokens or self.budget) // 2)
        return OutOfMemory(f"Memory on {device} ran out on a micro-batch of {batch.tokens} tokens.", smaller)


def rollout_means(values: torch.Tensor, mask: torch.Tensor, work: Work) -> torch.Tensor:
    """For each token [tokens], the mean of `values` over the learned tokens of its rollout."""
    lengths = [len(work.sequences[index]["tokenIds"]) for index in work.micro_batch.indices]
    means = torch.empty_like(values)
    for mean, part, learned in zip(*(each.split(lengths) for each in (means, values, mask)), strict=True):
        mean.fill_((part * learned).sum() / learned.sum().clamp(min=1))
    return means


def advantages_of(sequence: TrainingSequence) -> "array[float]":
    """One for each token. A number that is not finite has crossed JSON as null."""
    advantage = math.nan if sequence["advantage"] is None else sequence["advantage"]
    return sequence.get("tokenAdvantages") or array("f", [advantage]) * len(sequence["tokenIds"])


def terms_of(work: Work, device: torch.device) -> TokenTerms:
    members = [work.sequences[index] for index in work.micro_batch.indices]
    lengths = torch.tensor([len(each["tokenIds"]) for each in members], dtype=torch.long)

    def by_token(values: Sequence[float | None]) -> torch.Tensor:
        """A number that is not finite has crossed JSON as null."""
        numbers = [math.nan if value is None else value for value in values]
        return torch.tensor(numbers, dtype=torch.float32).repeat_interleave(lengths).to(device)

    sampled = sum((each["sampledLogProbs"] for each in members), array("f"))
    masks = (each.get("mask") or [1] * len(each["tokenIds"]) for each in members)
    mask = torch.tensor([flag for flags in masks for flag in flags], dtype=torch.float32).to(device)
    return TokenTerms(
        advantages=torch.tensor(sum(map(advantages_of, members), array("f")), dtype=torch.float32).to(device),
        weights=by_token([each["weight"] for each in members]) * mask,
        mask=mask,
        sampled=torch.tensor(sampled, dtype=torch.float32).to(device),
        old=work.old,
        reference=work.reference,
        mean_log_ratios=None,
    )
