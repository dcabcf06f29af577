"""
Faster kernels for x86 processors. They compute what PyTorch's own do, but for the last bits. Which one runs
follows from the processor and the shapes, never from a timing, so equal calls give equal bytes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn import functional

Forward = Callable[..., Any]

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith(
    "AVX"
)
HAS_BFLOAT16 = (
    HAS_ONEDNN and torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
)
HAS_AMX = torch.cpu._is_amx_tile_supported()
#: A smaller product is over before a call of oneDNN has begun.
FEWEST_MULTIPLICATIONS = 2**20
#: Attention that is not fused keeps a weight for each query and key until the backward pass.
MOST_UNFUSED_KEYS = 512
#: These compute `rms_norm` step by step. Other families' norms differ from it.
PLAIN_NORMS = {"LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm"}


def product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    """`linear` on oneDNN, without a gradient. It reads a transposed `weight` in place, but not `inputs`."""
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


class Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        # The result is a view, which autograd would not let a model change in place.
        return product(inputs, weight, bias).detach()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[Any, Any, Any]:
        inputs, weight = context.saved_tensors
        wants_inputs, wants_weight, wants_bias = context.needs_input_grad
        rows = as_rows(gradient)
        return (
            product(gradient, weight.T) if wants_inputs else None,
            sum_over_rows(rows, as_rows(inputs)) if wants_weight else None,
            rows.sum(dim=0) if wants_bias else None,
        )


def as_rows(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1, tensor.shape[-1]).contiguous()


def sum_over_rows(left: torch.Tensor, right: torch.Tensor) -> Any:
    """`left.T @ right`, in the order that copies less: the narrower of the two, or else the result."""
    if left.shape[1] <= right.shape[1] or len(left) <= right.shape[1]:
        return product(left.T, right.T)
    return product(right.T, left.T).T


def suits_onednn(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    """PyTorch gives bfloat16 to oneDNN by itself, and float32 to MKL, which on AMD takes twice as long."""
    is_float32 = inputs.dtype == weight.dtype == torch.float32
    is_large = inputs.numel() * weight.shape[0] >= FEWEST_MULTIPLICATIONS
    return HAS_ONEDNN and inputs.is_cpu and is_float32 and is_large


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """For any device."""
    if suits_onednn(inputs, weight):
        return Product.apply(inputs, weight, bias)  # type: ignore[no-untyped-call, no-any-return]
    return functional.linear(inputs, weight, bias)


def suits_products(key: torch.Tensor) -> bool:
    """PyTorch's fused attention uses a processor's bfloat16 instructions only if they are Intel's AMX."""
    is_slow = key.is_cpu and key.dtype == torch.bfloat16 and HAS_BFLOAT16 and not HAS_AMX
    return is_slow and key.shape[2] <= MOST_UNFUSED_KEYS


def attend_by_products(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> torch.Tensor:
    """Each is [1, heads, tokens, width], and `mask` is added to the scores. Without one it is causal."""
    _, heads, tokens, width = query.shape
    if mask is None:
        mask = query.new_full((tokens, tokens), -torch.inf).triu(1)
    # The heads that share a key head stand in one matrix, so keys are not repeated.
    queries, keys = query.reshape(key.shape[1], -1, width), key[0].contiguous().mT
    mask = mask.repeat(heads // key.shape[1], 1)
    # A high score would lose its decimals in bfloat16. So a first product finds each query's highest, and the
    # second subtracts that before it rounds.
    with torch.no_grad():
        offsets = mask - torch.baddbmm(mask, queries, keys, alpha=scale).amax(dim=-1, keepdim=True)
    weights = offsets.baddbmm_(queries, keys, alpha=scale).softmax(dim=-1)
    return (weights @ value[0]).view(1, heads, tokens, -1)


def is_linear(module: torch.nn.Module) -> bool:
    """A subclass, such as a quantised layer, computes in a way of its own."""
    return type(module) is torch.nn.Linear or type(module).__name__ == "Conv1D"


def weight_of(module: Any) -> Any:
    """[outputs, inputs]. GPT-2's `Conv1D` holds it transposed."""
    return module.weight if type(module) is torch.nn.Linear else module.weight.T


def faster_forward(module: Any) -> Forward | None:
    """It looks the weights up at each call, since FSDP swaps them."""
    if is_linear(module):
        return lambda inputs: linear(inputs, weight_of(module), module.bias)
    if type(module).__name__ in PLAIN_NORMS:
        return lambda inputs: functional.rms_norm(
            inputs, inputs.shape[-1:], module.weight, module.variance_epsilon
        )
    if type(module).__name__ == "NewGELUActivation":
        return partial(functional.gelu, approximate="tanh")
    return None


def use_cpu_kernels(model: torch.nn.Module) -> None:
    """A model that is loaded on the CPU may move to a GPU, and computes there as it did before."""

    def either(on_cpu: Forward, elsewhere: Forward, inputs: torch.Tensor) -> Any:
        return on_cpu(inputs) if inputs.is_cpu else elsewhere(inputs)

    for module in model.modules():
        if forward := faster_forward(module):
            module.forward = partial(either, forward, module.forward)


@contextmanager
def replacing(forwards: dict[torch.nn.Module, Forward]) -> Iterator[None]:
    """Has each of these modules compute with another function. Its hooks still run."""
    own = {module: module.forward for module in forwards}
    for module, forward in forwards.items():
        module.forward = forward
    try:
        yield
    finally:
        for module, forward in own.items():
            module.forward = forward
