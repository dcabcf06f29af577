"""
A second copy of a small model's linear layers, for sampling on an x86 processor. A step has few rows, so most
of a product's time would go to the call itself and to laying its weight out for oneDNN. Here that layout is
made once, and projections that read the same states are stacked into one product.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ..adapters import Lora
from ..cpu_kernels import HAS_BFLOAT16, HAS_ONEDNN, is_linear, product, replacing, weight_of
from ..network import Network

#: Of the models that get the copy: a smaller one is faster without oneDNN, and a larger one gains too little
#: for the memory. As in runtime/preflight/memory.ts.
MODEL_BYTES = range(2**22, 2**31)
#: These read the same states as the projection that is named with them.
STACKED_WITH = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}
#: The number of rows that oneDNN chooses its layout for. Any other works too.
USUAL_ROWS = 32


def pack(weight: torch.Tensor) -> Any:
    return torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)


class Stack:
    """Linear layers that are computed as one, when the first of them is called."""

    def __init__(self, modules: dict[str, Any]) -> None:
        self.modules = modules
        self.sizes = [len(weight_of(module)) for module in modules.values()]
        #: PyTorch counts the changes to each tensor. These are the counts that the copy was made at.
        self.versions: list[int] = []
        self.inputs: torch.Tensor | None = None

    def prepare(self, lora: Lora | None) -> None:
        modules = self.modules.values()
        versions = [parameter._version for module in modules for parameter in module.parameters()]
        weights = [weight_of(module) for module in modules]
        if versions != self.versions:
            self.weight, self.bias = pack(torch.cat(weights)), None
            if any(module.bias is not None for module in modules):
                pairs = zip(modules, weights, strict=True)
                self.bias = torch.cat([w.new_zeros(len(w)) if m.bias is None else m.bias for m, w in pairs])
            self.versions = versions
        self.adapter = None
        if lora and not lora.matrices.keys().isdisjoint(self.modules):
            # A projection that the adapter leaves out has a rank of 0.
            matrices = [
                lora.matrices.get(name, (weight[:0], weight[:, :0]))
                for name, weight in zip(self.modules, weights, strict=True)
            ]
            a, b = zip(*matrices, strict=True)
            self.adapter = pack(torch.cat(a)), pack(lora.scale * torch.block_diag(*b))

    def forward(self, index: int, inputs: torch.Tensor) -> torch.Tensor:
        if index == 0 or inputs is not self.inputs:
            outputs = product(inputs, self.weight, self.bias)
            if self.adapter:
                a, b = self.adapter
                outputs = torch.ops.mkldnn._linear_pointwise.binary(
                    product(inputs, a), outputs, b, None, "add"
                )
            self.inputs, self.outputs = inputs, outputs.split_with_sizes(self.sizes, dim=-1)
        output: torch.Tensor = self.outputs[index]
        if index == len(self.sizes) - 1:
            self.inputs, self.outputs = None, ()
        return output


class PackedWeights:
    def __init__(self, network: Network) -> None:
        self.network = network
        architecture = network.architecture
        names = [projection["name"] for projection in architecture.projections]
        modules = {name: network.model.get_submodule(name) for name in names} | {"head": network.head}
        is_suited = (
            network.device.type == "cpu"
            and (HAS_ONEDNN if architecture.dtype == torch.float32 else HAS_BFLOAT16)
            and architecture.parameters * architecture.dtype.itemsize in MODEL_BYTES
            and all(is_linear(each) and each.weight.dtype == architecture.dtype for each in modules.values())
        )
        stacks: dict[tuple[str, str], dict[str, Any]] = {}
        for name, module in modules.items():
            parent, _, own = name.rpartition(".")
            stacks.setdefault((parent, STACKED_WITH.get(own, own)), {})[name] = module
        self.stacks = list(map(Stack, stacks.values())) if is_suited else []

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Within it, the network uses the copy, under the weights and adapter that it has at the start."""
        adapters = self.network.adapters
        forwards: dict[torch.nn.Module, Any] = {}
        for stack in self.stacks:
            stack.prepare(adapters.active)
            forwards |= {each: partial(stack.forward, at) for at, each in enumerate(stack.modules.values())}
        with replacing(forwards), adapters.using(None if self.stacks else adapters.active):
            yield
