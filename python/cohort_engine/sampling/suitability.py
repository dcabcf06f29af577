"""Whether the fast path suits a model: by its configuration, then by comparison with the plain model."""

import random
from typing import Any

import torch
import transformers

from ..adapters import Lora, size_of
from ..messages import AdapterShape
from ..network import Network
from .attention import PAGED_ATTENTION, pages_for, start_of
from .decoder import SCRATCH_PAGE, Decoder, RowInput
from .graphs import Graphs
from .packed_weights import PackedWeights

FULL_ATTENTION = {"full_attention", "attention"}
#: The self-check's sequences: within a page, across pages, and across the kernel's blocks.
CHECKED_LENGTHS = (3, 19, 70)
#: How many of each one's last tokens are read by steps.
CHECKED_STEPS = 2
#: The relative error allowed in the last layer's states.
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.15}


def plain_loop_warning(config: Any, cause: str) -> str:
    return (
        f"This {config.model_type} model is sampled by the plain loop, because {cause}. "
        "On a GPU that is many times slower than the fast path: consider `sampler: vllm`."
    )


def why_plain(config: Any) -> str | None:
    """Sentences with the cause and the fix, or None if the fast path suits this configuration."""
    cause = unsuited_feature(config)
    return None if cause is None else plain_loop_warning(config, cause)


def unsuited_feature(config: Any) -> str | None:
    def setting(name: str) -> Any:
        return getattr(config.get_text_config(), name, None)

    if getattr(config, "vision_config", None) is not None:
        return "it reads images"
    model_class = transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
    layer_types = set(setting("layer_types") or setting("layers_block_type") or [])
    if "sliding_attention" in layer_types or (setting("sliding_window") and not layer_types):
        return "it attends within a sliding window"
    if other_types := layer_types - FULL_ATTENTION:
        return f"it has layers other than full attention ({', '.join(sorted(other_types))})"
    if getattr(model_class, "_is_stateful", False) and not layer_types:
        return "it has recurrent layers"
    if not getattr(model_class, "_supports_attention_backend", False):
        return "transformers cannot replace its attention"
    if setting("attn_logit_softcapping"):
        return "it caps its attention scores"
    if setting("kv_lora_rank"):
        return "it compresses its keys and values"
    if (setting("rope_parameters") or {}).get("rope_type") in ("dynamic", "longrope"):
        return "its position encoding changes with the length of the text"
    return None


@torch.no_grad()
def self_check(network: Network, packed: PackedWeights, graphs: Graphs | None) -> float:
    """The fast path's relative error in the last layer's states, under an adapter that is not zero."""
    architecture = network.architecture
    shape: AdapterShape = {"projections": architecture.projections, "rank": 8, "scale": 1}
    values = 0.02 * torch.randn(size_of(shape), generator=torch.Generator().manual_seed(0))
    vocabulary = range(len(network.head.weight))
    sequences = [
        random.Random(length).choices(vocabulary, k=min(length, architecture.context))
        for length in CHECKED_LENGTHS
    ]
    with network.adapters.using(Lora(shape, values.to(network.device, architecture.dtype))):
        expected = torch.stack(
            [network.read(network.tensor([ids]))[0][0, -CHECKED_STEPS:] for ids in sequences]
        )
        with network.attention(PAGED_ATTENTION), packed.computing():
            states = last_states(network, sequences, graphs)
    return float((states.float() - expected.float()).norm() / expected.float().norm())


def last_states(network: Network, sequences: list[list[int]], graphs: Graphs | None) -> torch.Tensor:
    """[sequences, CHECKED_STEPS, width], by the fast path. The sequences' pages alternate."""
    count = len(sequences)
    pages = 1 + count * (pages_for(max(map(len, sequences))) + 1)
    tables = [list(range(SCRATCH_PAGE + 1 + index, pages, count)) for index in range(count)]
    prefixes = [ids[:-CHECKED_STEPS] for ids in sequences]
    decoder = Decoder(network, count, pages, graphs)
    decoder.prefill(
        [(ids, table[: pages_for(len(ids))]) for ids, table in zip(prefixes, tables, strict=True)]
    )
    states = []
    for step in range(CHECKED_STEPS):
        decoder.set_rows(
            [
                RowInput(ids[len(prefix) + step], len(prefix) + step, start_of(len(prefix)), table)
                for ids, prefix, table in zip(sequences, prefixes, tables, strict=True)
            ]
        )
        states.append(decoder.step().clone())
    return torch.stack(states, dim=1)
