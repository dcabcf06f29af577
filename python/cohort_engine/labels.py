"""Spares what a choice among labels does not need: see `Sequence.isLabel` in engines/engine.ts."""

from collections.abc import Sequence
from typing import Any

import torch

from .architecture import layer_of
from .cpu_kernels import replacing
from .messages import TokenSequence
from .micro_batches import MicroBatch
from .network import Network
from .packing import Group, Packing

#: As in engines/onnx/frozen-layers.ts.
KEPT_BYTES = 2**29


def first_tokens(sequences: Sequence[TokenSequence], batch: MicroBatch) -> list[bool]:
    """For each of the micro-batch's tokens, whether it begins a label. Empty unless they are labels."""
    labels = [sequences[index] for index in batch.indices if sequences[index].get("isLabel")]
    return [offset == 0 for label in labels for offset in range(len(label["tokenIds"]))]


def label_scores(
    network: Network, states: torch.Tensor, targets: torch.Tensor, firsts: Sequence[bool], temperature: float
) -> torch.Tensor:
    """[tokens]: the logit of a label's first token, and the log-probability of each later one."""
    temperature = temperature or 1
    scores = network.logits(states, targets) / temperature
    later = network.tensor([[at for at, is_first in enumerate(firsts) if not is_first]])[0]
    if len(later) == 0:
        return scores
    logits = network.logits(states[later]) / temperature
    log_probs = logits.log_softmax(dim=-1).gather(1, targets[later, None])[:, 0]
    return scores.index_copy(0, later, log_probs)


def label_states(network: Network, packing: Packing) -> torch.Tensor:
    """
    As `packing.states`. On a CPU it keeps what the layers below the adapter make of each prompt, which
    training never changes. A GPU reads a whole batch in the time that it would take for one prompt.
    """
    adapter, layers = network.adapters.active, network.architecture.layers
    if adapter is None or network.device.type != "cpu":
        return packing.states(network)
    first = min(layers.index(layer_of(projection)) for projection in adapter.matrices)
    frozen = [network.model.get_submodule(name) for name in layers[:first]]
    is_kept = frozen and can_skip(network, frozen)
    return states_above(network, frozen, packing) if is_kept else packing.states(network)


def states_above(network: Network, frozen: list[Any], packing: Packing) -> torch.Tensor:
    hidden = torch.cat([frozen_states(network, frozen, group) for group in packing.groups], dim=1)
    with replacing(dict.fromkeys(frozen, lambda *_arguments, **_options: hidden)):
        return packing.states(network)


def frozen_states(network: Network, frozen: list[Any], group: Group) -> torch.Tensor:
    """
    The last frozen layer's output [1, tokens, width]. Each prompt takes a pass of its own, so that its last
    bits depend on its tokens alone, and not on what happened to be kept.
    """
    prompt, completions = group
    key = (len(frozen), tuple(prompt), *(tuple(ids) for ids in completions if ids))
    kept = network.frozen_states
    if key not in kept:
        kept[key] = output_of(frozen[-1], network, group)
        network.frozen_bytes += kept[key].nbytes
    kept.move_to_end(key)
    states = kept[key]
    while network.frozen_bytes > KEPT_BYTES:
        network.frozen_bytes -= kept.popitem(last=False)[1].nbytes
    return states


class LayerReached(Exception):
    """Ends a pass early. Its argument is the layer's output."""


@torch.no_grad()
def output_of(layer: Any, network: Network, group: Group) -> torch.Tensor:
    def stop(_layer: Any, _arguments: Any, output: Any) -> None:
        raise LayerReached(output)

    try:
        with layer.register_forward_hook(stop):
            Packing([group], network.architecture.dtype, network.device).states(network)
    except LayerReached as reached:
        [output] = reached.args
        if isinstance(output, torch.Tensor):
            return output
    raise NotImplementedError("This model's layers hand on more than their states.")


@torch.no_grad()
def can_skip(network: Network, frozen: list[Any]) -> bool:
    """Catches the families whose later layers read more of the earlier ones than the last output."""
    if len(frozen) not in network.skippable:
        packing = Packing([([10, 11], [[12]])], network.architecture.dtype, network.device)
        expected = packing.states(network)
        try:
            network.skippable[len(frozen)] = torch.equal(states_above(network, frozen, packing), expected)
        except Exception:
            network.skippable[len(frozen)] = False
    return network.skippable[len(frozen)]
