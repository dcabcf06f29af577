"""
The paged cache of keys and values, and the attention that transformers' models are given to use it.

A sequence lies in a list of pages. It may start part of the way into the first, so that its prompt ends where
a page ends. Rollouts then share all their prompt's pages, and none has to be copied.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any

import torch
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from transformers import AttentionInterface

#: Tokens in a page.
PAGE = 16
#: Without a kernel of our own, keys are copied together before they are read: this many numbers at a time,
#: which stay in a CPU's cache.
GATHERED_VALUES = 2**19
#: Under this name, each call of the model must bring an `attend`.
PAGED_ATTENTION = "cohort_sampling"

#: From a layer, its queries, keys and values [tokens, heads, width] and a scale, to [tokens, heads, width].
Attend = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]
#: From a step's queries [rows, heads, width], a layer's pages of keys and values and a scale, to the same.
ReadPages = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


def start_of(shared_tokens: int) -> int:
    """Where in its first page a sequence starts, for its shared tokens to end where a page ends."""
    return -shared_tokens % PAGE


class PagedCache:
    def __init__(self, pages: int) -> None:
        self.pages = pages
        #: Keys and values [pages, PAGE, key heads, width], made when a layer first writes.
        self.layers: dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]] = {}

    def write(
        self, layer: torch.nn.Module, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """A token's slot is its page times PAGE, plus its place in that page. Returns the layer's pages."""
        if layer not in self.layers:
            # Zeros, because a masked NaN would still spread through `torch_reader`.
            self.layers[layer] = (
                key.new_zeros(self.pages, PAGE, *key.shape[1:]),
                value.new_zeros(self.pages, PAGE, *value.shape[1:]),
            )
        keys, values = self.layers[layer]
        keys.flatten(0, 1).index_copy_(0, slots, key)
        values.flatten(0, 1).index_copy_(0, slots, value)
        return keys, values

    def copy(self, sources: torch.Tensor, targets: torch.Tensor) -> None:
        """From slots to slots, in every layer."""
        for pages in chain.from_iterable(self.layers.values()):
            slots = pages.flatten(0, 1)
            slots[targets] = slots[sources]


def prefill_attention(cache: PagedCache, slots: torch.Tensor, lengths: list[int]) -> Attend:
    """For sequences of these lengths, laid end to end with no padding."""

    def attend(
        layer: torch.nn.Module, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        cache.write(layer, slots, key, value)
        # Not every one of PyTorch's kernels takes fewer key heads than query heads.
        key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], dim=1) for each in (key, value))
        queries, keys, values = (
            each.transpose(0, 1)[None].split(lengths, dim=2) for each in (query, key, value)
        )
        outputs = [
            scaled_dot_product_attention(*sequence, is_causal=True, scale=scale)[0].transpose(0, 1)
            for sequence in zip(queries, keys, values, strict=True)
        ]
        return torch.cat(outputs)

    return attend


def step_attention(
    cache: PagedCache, table: torch.Tensor, starts: torch.Tensor, positions: torch.Tensor
) -> Attend:
    """For one token in each row, at `positions` [rows]. `table` [rows, pages] lists each row's pages."""
    places = starts + positions
    slots = table.gather(1, (places // PAGE)[:, None])[:, 0].long() * PAGE + places % PAGE
    read_pages = page_reader(table, starts, (places + 1).int())

    def attend(
        layer: torch.nn.Module, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        return read_pages(query, *cache.write(layer, slots, key, value), scale)

    return attend


def page_reader(table: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor) -> ReadPages:
    """Each row attends to the places from `starts` to `ends` in its pages."""
    return (triton_reader if table.is_cuda else torch_reader)(table, starts, ends)


def triton_reader(table: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor) -> ReadPages:
    # Triton comes only with PyTorch's CUDA builds.
    from .kernels import attend_with_triton

    return lambda query, keys, values, scale: attend_with_triton(
        query, keys, values, table, starts, ends, scale
    )


def torch_reader(table: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor) -> ReadPages:
    """What is the same in every layer is worked out once."""
    places = torch.arange(table.shape[1] * PAGE, device=table.device)
    slots = table[:, places // PAGE].long() * PAGE + places % PAGE
    mask = torch.where((places >= starts[:, None]) & (places < ends[:, None]), 0.0, -torch.inf)[:, None, None]

    @lru_cache
    def vectors(heads: int, key_heads: int) -> torch.Tensor:
        """[rows x heads, places]: which of the vectors in the cache each query reads."""
        key_head = torch.arange(heads, device=table.device) // (heads // key_heads)
        return (slots[:, None] * key_heads + key_head[:, None]).flatten(0, 1)

    def scores(queries: torch.Tensor, keys: torch.Tensor, pages: torch.Tensor) -> torch.Tensor:
        gathered = keys.index_select(0, pages.flatten()).view(len(pages), -1, *keys.shape[2:]).transpose(1, 2)
        return queries @ gathered.to(torch.float32, memory_format=torch.contiguous_format).mT

    def read(query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
        rows, heads, width = query.shape
        key_heads = keys.shape[2]
        # The heads that share a key head stand in one matrix, so keys are not repeated.
        grouped = query.float().unflatten(1, (key_heads, -1))
        size = max(1, GATHERED_VALUES // (len(places) * key_heads * width))
        parts = zip(grouped.split(size), table.split(size), strict=True)
        all_scores = torch.cat([scores(queries, keys, pages) for queries, pages in parts])
        weights = mask.add(all_scores, alpha=scale).softmax(dim=-1).flatten(0, 2).to(values.dtype)
        # This sums the weighted values where they lie.
        mixed = embedding_bag(
            vectors(heads, key_heads), values.flatten(0, 2), mode="sum", per_sample_weights=weights
        )
        return mixed.view(rows, heads, -1)

    return read


def registered_attention(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    *,
    attend: Attend,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_options: Any,
) -> tuple[torch.Tensor, None]:
    """transformers passes [rows, heads, tokens, width], and whatever else the model was called with."""
    if mask is not None or sliding_window is not None:
        # The self-check's sequences may be too short for either to matter.
        raise NotImplementedError("the model has a mask or a window of its own")
    rows, heads, tokens, width = query.shape
    query, key, value = (each.transpose(1, 2).flatten(0, 1) for each in (query, key, value))
    output = attend(layer, query, key, value, width**-0.5 if scaling is None else float(scaling))
    return output.view(rows, tokens, heads, -1), None


AttentionInterface.register(PAGED_ATTENTION, registered_attention)
