"""
LoRA over the flat adapters of methods/adapter.ts. A forward hook adds two matrix products to a
projection, in the model's precision, as vLLM does. They are never merged into the weights, since bfloat16
would round early learning away.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import torch

from .architecture import Architecture
from .cpu_kernels import linear, suits_onednn
from .errors import InputError, NonRetryableError
from .messages import AdapterFile, AdapterShape

#: As in engines/engine.ts.
ADAPTERS_HELD = 4
VALUES_PER_PIECE = 2**22


class Lora:
    """An adapter's matrices, as views of the flat `values`. Writing to either changes both."""

    def __init__(self, shape: AdapterShape, values: torch.Tensor) -> None:
        self.scale = shape["scale"]
        self.values = values
        #: By projection: A [rank, inputs] and B [outputs, rank].
        self.matrices: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        rank, rest = shape["rank"], values
        for projection in shape["projections"]:
            a_size, b_size = rank * projection["inputs"], projection["outputs"] * rank
            a, b, rest = rest[:a_size], rest[a_size : a_size + b_size], rest[a_size + b_size :]
            self.matrices[projection["name"]] = (a.view(rank, -1).detach(), b.view(-1, rank).detach())


class Adapters:
    """Adapters of one shape take turns in one set of tensors, so that a captured CUDA graph stays valid."""

    def __init__(self, model: Any, architecture: Architecture) -> None:
        self.model = model
        self.architecture = architecture
        #: What the model computes with. None is the base model.
        self.active: Lora | None = None
        self.by_shape: dict[tuple[object, ...], Lora] = {}
        #: The digest of the adapter that each of those holds.
        self.digests: dict[Lora, str] = {}
        #: The values of the adapters that were used last, on the host, by digest.
        self.recent: OrderedDict[str, torch.Tensor] = OrderedDict()
        for projection in architecture.projections:
            name = projection["name"]
            model.get_submodule(name).register_forward_hook(partial(self.add_update, name))

    def load(self, adapter: AdapterFile | None) -> None:
        """Makes this adapter the active one."""
        self.active = None
        if adapter is None:
            return
        self.check_fit(adapter)
        shape = (adapter["rank"], adapter["scale"], *(each["name"] for each in adapter["projections"]))
        if shape not in self.by_shape:
            values = torch.empty(size_of(adapter), dtype=self.architecture.dtype, device=self.model.device)
            self.by_shape[shape] = Lora(adapter, values)
        lora = self.by_shape[shape]
        if self.digests.get(lora) != adapter["digest"]:
            lora.values.copy_(self.values_of(adapter))
            self.digests[lora] = adapter["digest"]
        self.active = lora

    @contextmanager
    def using(self, lora: Lora | None) -> Iterator[None]:
        before, self.active = self.active, lora
        try:
            yield
        finally:
            self.active = before

    def check_fit(self, shape: AdapterShape) -> None:
        if any(projection not in self.architecture.projections for projection in shape["projections"]):
            raise InputError("The adapter does not fit this model. Use the model that it was trained on.")

    def values_of(self, adapter: AdapterFile) -> torch.Tensor:
        digest = adapter["digest"]
        if digest not in self.recent:
            values = torch.empty(size_of(adapter), dtype=self.architecture.dtype)
            with open(adapter["file"], "rb") as file:
                read_values(file, values)
            self.recent[digest] = values
        self.recent.move_to_end(digest)
        if len(self.recent) > ADAPTERS_HELD:
            self.recent.popitem(last=False)
        return self.recent[digest]

    def add_update(
        self, name: str, _module: Any, arguments: tuple[torch.Tensor, ...], output: torch.Tensor
    ) -> torch.Tensor:
        if self.active is None or name not in self.active.matrices:
            return output
        a, b = self.active.matrices[name]
        if a.dtype != output.dtype:
            a, b = a.to(output.dtype), b.to(output.dtype)
        reduced = linear(arguments[0].reshape(-1, a.shape[1]), a)
        rows = output.reshape(-1, b.shape[0])
        if torch.is_grad_enabled() and suits_onednn(reduced, b):
            return (rows + linear(self.active.scale * reduced, b)).view(output.shape)
        add = rows.addmm if torch.is_grad_enabled() else rows.addmm_
        return add(reduced, b.T, alpha=self.active.scale).view(output.shape)


def size_of(shape: AdapterShape) -> int:
    return sum(shape["rank"] * (each["inputs"] + each["outputs"]) for each in shape["projections"])


def read_values(file: BinaryIO, values: torch.Tensor, stored: torch.dtype = torch.float32) -> None:
    """Fills the flat `values`, on any device, with the file's next numbers."""
    for piece in values.split(VALUES_PER_PIECE):
        size = len(piece) * stored.itemsize
        content = bytearray(file.read(size))
        if len(content) < size:
            raise NonRetryableError(f"{file.name} is too short for this adapter. Fork an earlier round.")
        piece.copy_(torch.frombuffer(content, dtype=stored))


def write_values(file: BinaryIO, values: torch.Tensor) -> None:
    for piece in values.split(VALUES_PER_PIECE):
        file.write(piece.cpu().numpy().tobytes())
