"""The forward and backward pass of one micro-batch, with one chunk's logits in memory at a time."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from .labels import first_tokens, label_scores, label_states
from .loss import TOTALS, TokenTerms, token_losses
from .messages import TokenSequence, UpdateRequest
from .micro_batches import MicroBatch
from .network import PADDING, Network
from .packing import PACKED_ATTENTION, Packing, groups_of
from .user_loss import UserLoss

#: Under 32 MiB in float32, above which malloc asks the system for fresh pages each time. A GPU needs 1 GiB,
#: or some thousand tokens, to be kept busy.
LOGITS_PER_CHUNK = 8_000_000
LOGITS_PER_CUDA_CHUNK = 2**28
#: What an idle rank reads, since under FSDP a pass is a series of collective calls.
FILLER: TokenSequence = {"promptIds": array("i", [PADDING]), "tokenIds": array("i", [PADDING])}


@torch.no_grad()
def log_probs_of(
    network: Network,
    states: torch.Tensor,
    targets: torch.Tensor,
    temperature: float,
    firsts: Sequence[bool] = (),
) -> torch.Tensor:
    log_probs = torch.empty(len(states), device=network.device)
    for chunk in chunks(network, len(states)):
        if firsts:
            log_probs[chunk] = label_scores(
                network, states[chunk], targets[chunk], firsts[chunk], temperature
            )
            continue
        distribution = distributions(network.logits(states[chunk]), temperature)
        log_probs[chunk] = distribution.gather(1, targets[chunk, None])[:, 0]
    return log_probs


@torch.no_grad()
def score_micro_batch(
    network: Network, sequences: Sequence[TokenSequence], batch: MicroBatch, temperature: float
) -> torch.Tensor:
    """The log-probabilities [tokens] of the micro-batch's completions, one after another."""
    with completion_states(network, sequences, batch) as (states, targets):
        return log_probs_of(network, states, targets, temperature, first_tokens(sequences, batch))


def backward_micro_batch(
    network: Network,
    sequences: Sequence[TokenSequence],
    batch: MicroBatch,
    terms: TokenTerms,
    request: UpdateRequest,
    user_loss: UserLoss | None,
) -> torch.Tensor:
    """Adds the gradient of the summed loss to whatever requires one, and returns the loss's `TOTALS`."""
    totals = torch.zeros(len(TOTALS), device=network.device)
    firsts = first_tokens(sequences, batch)

    def loss_of(chunk: slice, chunk_states: torch.Tensor) -> torch.Tensor:
        if firsts:
            scores = label_scores(
                network, chunk_states, targets[chunk], firsts[chunk], request["temperature"]
            )
            return token_losses(scores, terms[chunk], request["loss"], sampler_correction=False)[0].sum()
        bonus = request["loss"]["entropyBonus"]
        log_probs, entropies = TokenMeasures.apply(  # type: ignore[no-untyped-call]
            network.logits(chunk_states), targets[chunk], request["temperature"], bonus != 0
        )
        losses, sums = token_losses(log_probs, terms[chunk], request["loss"], request["samplerCorrection"])
        totals.add_(sums)
        if bonus:
            losses = losses - bonus * terms.weights[chunk] * entropies
        return losses.sum()

    with completion_states(network, sequences, batch) as (states, targets):
        if user_loss:
            now = log_probs_of(network, states, targets, request["temperature"])
            lengths = [len(sequences[index]["tokenIds"]) for index in batch.indices]
            terms.user_losses, terms.user_slopes = user_loss.losses_and_slopes(now, terms, lengths)
        # Read after the forward pass: only then has FSDP put the whole head in the place of its shard.
        head = [parameter for parameter in network.head.parameters() if parameter.requires_grad]
        torch.autograd.backward([states, *head], head_gradients(network, states, head, loss_of))
    return totals


def head_gradients(
    network: Network,
    states: torch.Tensor,
    head: list[torch.Tensor],
    loss_of: Callable[[slice, torch.Tensor], torch.Tensor],
) -> list[torch.Tensor]:
    """The loss's gradient for `states`, and for each of the head's parameters, which is summed in float32."""
    for_states = torch.empty_like(states)
    for_head = [torch.zeros_like(parameter, dtype=torch.float32) for parameter in head]
    for chunk in chunks(network, len(states)):
        inputs = states[chunk].detach().requires_grad_()
        for_states[chunk], *parts = torch.autograd.grad(loss_of(chunk, inputs), [inputs, *head])
        for total, part in zip(for_head, parts, strict=True):
            total.add_(part)
    return [for_states, *(total.to(states.dtype) for total in for_head)]


@contextmanager
def completion_states(
    network: Network, sequences: Sequence[TokenSequence], batch: MicroBatch
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """The state [tokens, width] before each completion token, and those tokens. Go backward within this."""
    members = [sequences[index] for index in batch.indices] or [FILLER]
    pairs = [
        (each["promptIds"].tolist(), network.as_input(each["tokenIds"][:-1].tolist())) for each in members
    ]
    targets = network.tensor([[token for index in batch.indices for token in sequences[index]["tokenIds"]]])[
        0
    ]
    if batch.layout == "packed":
        is_label = bool(members[0].get("isLabel"))
        packing = Packing(groups_of(pairs), network.architecture.dtype, network.device, apart=is_label)
        with network.attention(PACKED_ATTENTION):
            yield label_states(network, packing) if is_label else packing.states(network), targets
        return

    # Padding on the right needs no mask.
    rows = [prompt + completion for prompt, completion in pairs]
    width = max(len(row) for row in rows)
    ids = network.tensor([row + [PADDING] * (width - len(row)) for row in rows])
    states, _ = network.read(ids, members[0].get("images"))
    spans = [slice(len(prompt) - 1, len(prompt) + len(completion)) for prompt, completion in pairs]
    # The filler has no targets, so this leaves it no states, and its gradient is zero.
    yield torch.cat([row[span] for row, span in zip(states, spans, strict=True)])[: len(targets)], targets


def distributions(logits: torch.Tensor, temperature: float) -> torch.Tensor:
    return torch.log_softmax(logits if temperature in (0, 1) else logits / temperature, dim=-1)


class TokenMeasures(torch.autograd.Function):
    """
    From logits [tokens, vocabulary] to each target's log-probability and, if asked, each entropy. The way
    back works in place, where autograd would make four more tensors of that size.
    """

    @staticmethod
    def forward(
        context: Any, logits: torch.Tensor, targets: torch.Tensor, temperature: float, with_entropies: bool
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        distribution = distributions(logits, temperature)
        entropies = -(distribution.exp() * distribution).sum(dim=-1) if with_entropies else None
        context.save_for_backward(distribution, targets, entropies)
        context.temperature = temperature or 1
        return distribution.gather(1, targets[:, None])[:, 0], entropies

    @staticmethod
    def backward(context: Any, by_log_prob: torch.Tensor, by_entropy: torch.Tensor) -> Any:
        distribution, targets, entropies = context.saved_tensors
        slopes = by_log_prob[:, None] / context.temperature
        # Each logit's slope is its probability times this, and the target's has `slopes` more.
        factors = -slopes
        if entropies is not None:
            factors = factors - (distribution + entropies[:, None]) * (
                by_entropy[:, None] / context.temperature
            )
        return distribution.exp_().mul_(factors).scatter_add_(1, targets[:, None], slopes), None, None, None


def chunks(network: Network, tokens: int) -> Iterator[slice]:
    logits = LOGITS_PER_CUDA_CHUNK if network.device.type == "cuda" else LOGITS_PER_CHUNK
    size = max(1, logits // len(network.head.weight))
    return (slice(start, start + size) for start in range(0, tokens, size))
