"""
Attention for one new token in each row, over the paged cache, in Triton. A row's tokens are divided among
several programs, so that a few long rows still fill the GPU. A second kernel combines their parts.
"""

import torch
import triton
import triton.language as tl

#: How many programs to aim for: several for each multiprocessor of a large GPU.
PROGRAMS = 1024
MOST_SPLITS = 16
#: The smallest side of a matrix that `tl.dot` takes.
DOT_SIDE = 16


@triton.jit
def attend_in_parts(
    query: tl.tensor,  # [rows, key heads, GROUP, WIDTH]
    keys: tl.tensor,  # [pages, PAGE, key heads, WIDTH]
    values: tl.tensor,
    table: tl.tensor,  # [rows, table_width]
    starts: tl.tensor,  # [rows]
    ends: tl.tensor,
    parts: tl.tensor,  # [rows, key heads, GROUP, SPLITS, WIDTH]: values weighted by exp(score - top)
    tops: tl.tensor,  # [rows, key heads, GROUP, SPLITS]: the highest score
    totals: tl.tensor,  # the sum of the weights
    scale: tl.tensor,
    table_width: tl.tensor,
    GROUP: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED_GROUP: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    PAGE: tl.constexpr,
    BLOCK: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """One program for each row, key head and split. It takes every `SPLITS`-th block of the row's tokens."""
    row, key_head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    key_heads = tl.num_programs(1)
    in_group = tl.arange(0, PADDED_GROUP) < GROUP
    heads = (row * key_heads + key_head) * GROUP + tl.arange(0, PADDED_GROUP)
    columns = tl.arange(0, PADDED_WIDTH)[None, :]
    in_query = in_group[:, None] & (columns < WIDTH)
    queries = tl.load(query + heads[:, None] * WIDTH + columns, mask=in_query, other=0.0)
    start, end = tl.load(starts + row), tl.load(ends + row)

    top = tl.full([PADDED_GROUP], float("-inf"), tl.float32)
    total = tl.zeros([PADDED_GROUP], tl.float32)
    part = tl.zeros([PADDED_GROUP, PADDED_WIDTH], tl.float32)
    # A row starts within its first page, so each block that is visited has a live token and a finite top.
    # Triton loads the next blocks during this one's products, which it does not do for a `while`.
    for first in range(split * BLOCK, end, SPLITS * BLOCK):
        places = first + tl.arange(0, BLOCK)
        live = (places >= start) & (places < end)
        pages = tl.load(table + row * table_width + places // PAGE, mask=live, other=0)
        slots = pages.to(tl.int64) * PAGE + places % PAGE
        offsets = (slots[:, None] * key_heads + key_head) * WIDTH + columns
        in_cache = live[:, None] & (columns < WIDTH)
        block_keys = tl.load(keys + offsets, mask=in_cache, other=0.0)
        block_values = tl.load(values + offsets, mask=in_cache, other=0.0)
        # Without "ieee", float32 would be rounded to 10 bits.
        scores = tl.dot(queries, tl.trans(block_keys), input_precision="ieee") * scale
        scores = tl.where(live[None, :], scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        rescale = tl.exp(top - new_top)
        weighted = tl.dot(weights.to(block_values.dtype), block_values, input_precision="ieee")
        part = part * rescale[:, None] + weighted
        total = total * rescale + tl.sum(weights, 1)
        top = new_top

    results = heads * SPLITS + split
    tl.store(parts + results[:, None] * WIDTH + columns, part, mask=in_query)
    tl.store(tops + results, top, mask=in_group)
    tl.store(totals + results, total, mask=in_group)


@triton.jit
def combine_parts(
    parts: tl.tensor,
    tops: tl.tensor,
    totals: tl.tensor,
    out: tl.tensor,  # [rows, heads, WIDTH]
    WIDTH: tl.constexpr,
    PADDED_WIDTH: tl.constexpr,
    SPLITS: tl.constexpr,
) -> None:
    """One program for each row and query head. A split that had no tokens has a top of -inf, so no weight."""
    head = tl.program_id(0)
    results = head * SPLITS + tl.arange(0, SPLITS)
    columns = tl.arange(0, PADDED_WIDTH)
    top = tl.load(tops + results)
    rescale = tl.exp(top - tl.max(top, 0))
    total = tl.sum(tl.load(totals + results) * rescale, 0)
    part = tl.load(
        parts + results[:, None] * WIDTH + columns[None, :], mask=columns[None, :] < WIDTH, other=0.0
    )
    combined = tl.sum(part * rescale[:, None], 0) / total
    tl.store(out + head * WIDTH + columns, combined.to(out.dtype.element_ty), mask=columns < WIDTH)


def attend_with_triton(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    table: torch.Tensor,
    starts: torch.Tensor,
    ends: torch.Tensor,
    scale: float,
) -> torch.Tensor:
    """As `torch_reader` reads. All tensors but the query must be contiguous."""
    rows, heads, width = query.shape
    _, page, key_heads, _ = keys.shape
    if values.shape != keys.shape:
        raise ValueError("its keys and values differ in shape")
    group = heads // key_heads
    splits = min(MOST_SPLITS, triton.next_power_of_2(triton.cdiv(PROGRAMS, rows * key_heads)))
    padded_width = max(DOT_SIDE, triton.next_power_of_2(width))
    parts = query.new_empty((rows, heads, splits, width), dtype=torch.float32)
    tops = query.new_empty((rows, heads, splits), dtype=torch.float32)
    totals = torch.empty_like(tops)
    out = query.new_empty(query.shape)
    attend_in_parts[rows, key_heads, splits](
        query.contiguous(),
        keys,
        values,
        table,
        starts,
        ends,
        parts,
        tops,
        totals,
        scale,
        table.stride(0),
        GROUP=group,
        WIDTH=width,
        PADDED_GROUP=max(DOT_SIDE, triton.next_power_of_2(group)),
        PADDED_WIDTH=padded_width,
        PAGE=page,
        # A block's keys and values must fit in registers.
        BLOCK=64 if padded_width * keys.itemsize <= 256 else 16,
        SPLITS=splits,
    )
    combine_parts[(rows * heads,)](
        parts, tops, totals, out, WIDTH=width, PADDED_WIDTH=padded_width, SPLITS=splits
    )
    return out
