"""
Reads a micro-batch as one row without padding, in which each prompt stands once, followed by its completions.
What all prompts begin with stands once too, and so does what the completions in one block begin with.

All but attention treats tokens one by one, and needs only their positions. Attention is a function that is
registered with transformers. It takes the row a block at a time, so no mask spans the row.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from .cpu_kernels import attend_by_products, suits_products
from .devices import is_out_of_memory
from .errors import first_line
from .network import Network

PACKED_ATTENTION = "cohort_packed"
#: Short completions share a block of up to this many tokens, which saves calls and copies of their prompt.
BLOCK_TOKENS = 256
#: Arguments by which a family asks for something other than plain causal attention.
UNSUPPORTED = ("softcap", "s_aux", "position_bias")

#: A prompt's ids, and the ids that follow it in each of its rows.
Group = tuple[list[int], list[list[int]]]


class Block(NamedTuple):
    tokens: int
    #: 0 for the start that all prompts share, 1 for the rest of a prompt, and 2 for completions. A block sees
    #: the latest block of each lower depth.
    depth: int
    #: Added to the scores [tokens, earlier tokens + tokens]. None is plain causal attention.
    mask: torch.Tensor | None


class Packing:
    def __init__(
        self, groups: Sequence[Group], dtype: torch.dtype, device: torch.device, *, apart: bool = False
    ) -> None:
        """With `apart`, groups share nothing, so that the row is their own rows laid end to end."""
        self.groups = groups
        self.dtype, self.device = dtype, device
        self.ids: list[int] = []
        self.positions: list[int] = []
        #: For each completion in turn: the place of its prompt's last token, and those of its own tokens.
        self.outputs: list[int] = []
        self.blocks: list[Block] = []
        shared = 0 if apart or len(groups) == 1 else shared_length([prompt[:-1] for prompt, _ in groups])
        self.append([groups[0][0][:shared]], depth=0, position=0)
        for prompt, completions in groups:
            [[*_, last_of_prompt]] = self.append([prompt[shared:]], depth=1, position=shared)
            places: dict[tuple[int, ...], list[int]] = {}
            for run in runs_of(completions):
                places.update(zip(map(tuple, run), self.append(run, 2, len(prompt)), strict=True))
            for completion in completions:
                self.outputs += [last_of_prompt, *places[tuple(completion)]]

    def append(self, run: list[list[int]], depth: int, position: int) -> list[list[int]]:
        """Adds a block of sorted sequences that begin at `position`. Returns the places of their tokens."""
        first = len(self.ids)
        paths: list[list[int]] = []
        for previous, ids in pairwise([[], *run]):
            shared = shared_length([previous, ids])
            own = range(len(self.ids), len(self.ids) + len(ids) - shared)
            paths.append([*(paths[-1][:shared] if paths else []), *own])
            self.ids += ids[shared:]
            self.positions += range(position + shared, position + len(ids))
        if tokens := len(self.ids) - first:
            # Attending from earlier tokens again costs less than a mask, which forgoes the causal kernels.
            is_causal = len(run) == 1 and tokens >= position
            mask = None if is_causal else self.mask_of(paths, first, position)
            self.blocks.append(Block(tokens, depth, mask))
        return paths

    def mask_of(self, paths: list[list[int]], first: int, earlier: int) -> torch.Tensor:
        """A token sees the earlier blocks, and its own sequence up to itself."""
        tokens = len(self.ids) - first
        # In sorted order, the tokens that see one come right after it, up to the end of its last sequence.
        last_to_see = {place - first: path[-1] - first for path in paths for place in path}
        ends = torch.tensor([last_to_see[place] for place in range(tokens)]).to(self.device)
        visible = (torch.arange(tokens, device=self.device)[:, None] <= ends).tril()
        mask = torch.zeros(tokens, earlier + tokens, dtype=self.dtype, device=self.device)
        mask[:, earlier:].masked_fill_(~visible, -torch.inf)
        return mask

    def states(self, network: Network) -> torch.Tensor:
        """[outputs, width]. The network must use `PACKED_ATTENTION` until any backward pass has ended."""
        ids, positions = network.tensor([self.ids]), network.tensor([self.positions])
        states, _ = network.read(ids, position_ids=positions, packing=self)
        return states[0].index_select(0, network.tensor([self.outputs])[0])


def shared_length(sequences: list[list[int]]) -> int:
    """How many tokens all of them begin with."""
    low, high = min(sequences), max(sequences)
    return next((at for at, token in enumerate(low) if token != high[at]), len(low))


def runs_of(completions: list[list[int]]) -> list[list[list[int]]]:
    """Sorts them, which brings together those that begin alike, and cuts them into a run for each block."""
    runs: list[list[list[int]]] = []
    tokens = 0
    for previous, ids in pairwise([[], *sorted(completions)]):
        added = len(ids) - shared_length([previous, ids])
        if runs and tokens + added <= BLOCK_TOKENS:
            runs[-1].append(ids)
            tokens += added
        else:
            runs.append([ids])
            tokens = len(ids)
    return runs


def packed_attention(
    _module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: torch.Tensor | None,
    *,
    packing: Packing,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """From [1, heads, tokens, width] to [1, tokens, heads, width]."""
    if any(options.get(name) is not None for name in UNSUPPORTED):
        raise NotImplementedError("This model's attention is not plain causal attention.")
    # Of CUDA's fused kernels, only the one without masks or float32 takes fewer key heads than query heads.
    if not query.is_cpu and (repeats := query.shape[1] // key.shape[1]) > 1:
        key, value = key.repeat_interleave(repeats, dim=1), value.repeat_interleave(repeats, dim=1)
    sizes = [block.tokens for block in packing.blocks]
    parts = zip(*(each.split(sizes, dim=2) for each in (query, key, value)), strict=True)
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling

    outputs = []
    seen: dict[int, tuple[torch.Tensor, ...]] = {}
    for block, part in zip(packing.blocks, parts, strict=True):
        seen = {depth: each for depth, each in seen.items() if depth < block.depth} | {block.depth: part}
        all_queries, keys, values = zip(*seen.values(), strict=True)
        queries = joined(all_queries) if block.mask is None else all_queries[-1]
        mixed = attend(queries, joined(keys), joined(values), block.mask, scale)
        outputs.append(mixed[:, :, -block.tokens :].transpose(1, 2))
    return torch.cat(outputs, dim=1), None


def joined(parts: tuple[torch.Tensor, ...]) -> torch.Tensor:
    return torch.cat(parts, dim=2) if len(parts) > 1 else parts[0]


def attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> torch.Tensor:
    """Each is [1, heads, tokens, width]. Without a mask it is causal."""
    if suits_products(key):
        return attend_by_products(query, key, value, mask, scale)
    return scaled_dot_product_attention(
        query, key, value, mask, is_causal=mask is None, scale=scale, enable_gqa=query.shape[1] > key.shape[1]
    )


AttentionInterface.register(PACKED_ATTENTION, packed_attention)


def groups_of(rows: Sequence[tuple[list[int], list[int]]]) -> list[Group]:
    """Joins neighbours among (prompt, completion) that have the same prompt."""
    return [(prompt, [row[1] for row in same]) for prompt, same in groupby(rows, key=lambda row: row[0])]


def longest_packed(network: Network) -> int:
    """The most tokens that a sequence may have to be packed. It is 0 if the model's family does not suit."""
    if network.longest_packed is None:
        network.longest_packed = find_longest_packed(network)
    return network.longest_packed


def find_longest_packed(network: Network) -> int:
    config = network.architecture.text
    layer_types = set(getattr(config, "layer_types", None) or [])
    is_plain = (
        layer_types <= {"full_attention", "sliding_attention"}
        and not getattr(config, "attention_chunk_size", None)
        # State-space and convolutional layers would carry one completion over into the next.
        and not any(isinstance(module, torch.nn.Conv1d) for module in network.decoder.modules())
    )
    if not is_plain:
        return 0
    if cause := why_trial_fails(network):
        family = network.architecture.config.model_type
        network.packing_warning = (
            f"This {family} model is trained on padded rows, because {cause}. "
            "The update is the same, but it reads a prompt once for each rollout, which is slower."
        )
        return 0
    window = None if layer_types == {"full_attention"} else getattr(config, "sliding_window", None)
    return int(window or network.architecture.context)


@torch.no_grad()
def why_trial_fails(network: Network) -> str | None:
    """Catches the families that ignore positions or attention functions, or mix tokens in another way."""
    prompt, completions = [10], [[11, 12], [13, 14]]
    rows, _ = network.read(network.tensor([prompt + completion for completion in completions]))
    expected = rows.flatten(0, 1).float()
    try:
        with network.attention(PACKED_ATTENTION):
            packed = Packing([(prompt, completions)], rows.dtype, network.device).states(network).float()
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return f"packing failed ({type(error).__name__}: {first_line(error)})"
    tolerance = 1e-3 if rows.dtype == torch.float32 else 0.05
    difference = float((packed - expected).norm() / expected.norm())
    return None if difference <= tolerance else f"packing changed its states by {difference:.1%} in a trial"
