"""A loaded model, cut in two before its head, so that logits are made only where and when they are needed."""

from __future__ import annotations

import inspect
from array import array
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch.utils.checkpoint import checkpoint

from .adapters import Adapters
from .architecture import Architecture
from .cpu_kernels import use_cpu_kernels
from .devices import is_out_of_memory
from .errors import InputError, first_line
from .nf4 import keep_differentiable, load_options
from .vision import Vision

#: Any token will do for padding, which is masked or comes after all that is read.
PADDING = 0


class Network:
    def __init__(
        self,
        model: Any,
        architecture: Architecture,
        vision: Vision | None = None,
        on_activity: Callable[[], None] = lambda: None,
    ) -> None:
        self.model = model
        self.architecture = architecture
        self.device: torch.device = model.device
        self.vision = vision
        self.on_activity = on_activity
        if getattr(architecture.text, "num_key_value_heads", None) == 1:
            # When all heads share their keys, this CUDA kernel gets the last of 32n + 1 tokens wrong:
            # github.com/pytorch/pytorch/issues/191937.
            torch.backends.cuda.enable_mem_efficient_sdp(False)
        self.head = model.get_output_embeddings()
        self.decoder = model.get_decoder()
        self.takes_positions = "position_ids" in inspect.signature(model.forward).parameters
        self.adapters = Adapters(model, architecture)
        #: How many layers, from the first, compute their activations again in the backward pass.
        self.checkpointed_layers = len(architecture.layers)
        #: The most tokens that a sequence may have to be packed, once packing.py has found that out.
        self.longest_packed: int | None = None
        #: If packing failed its trial on this model: a warning with the cause.
        self.packing_warning: str | None = None
        #: For labels.py: the frozen layers' outputs, least recently used first, and their size.
        self.frozen_states: OrderedDict[tuple[object, ...], torch.Tensor] = OrderedDict()
        self.frozen_bytes = 0
        #: Whether those can stand in for so many layers, once labels.py has found that out.
        self.skippable: dict[int, bool] = {}
        self.check_head()
        if self.device.type == "cpu":
            use_cpu_kernels(model)
        for index, name in enumerate(architecture.layers):
            self.wrap_layer(index, model.get_submodule(name))
        if vision:
            vision.cache_features(model)

    def read(
        self, ids: torch.Tensor, images: list[array[int]] | None = None, **inputs: Any
    ) -> tuple[torch.Tensor, Any]:
        """From ids [rows, tokens] to the head's input [rows, tokens, width], and the cache if any."""
        if images:
            if not self.vision:
                raise InputError("This model cannot see images. Name a vision-language model.")
            inputs |= self.vision.inputs(images, ids)
        caught: list[torch.Tensor] = []

        def catch(_head: Any, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor:
            caught.append(arguments[0])
            return arguments[0][:, :0]

        with self.head.register_forward_pre_hook(catch):
            output = self.model(input_ids=ids, **{"use_cache": False, **inputs})
        return caught.pop(), getattr(output, "past_key_values", None)

    def logits(self, states: torch.Tensor, targets: torch.Tensor | None = None) -> torch.Tensor:
        """
        From [tokens, width] to float32 [tokens, vocabulary], with what some families do after the head. With
        `targets` [tokens], it is only each one's logit.
        """
        config = self.architecture.text
        logits: torch.Tensor = (
            self.head(states).float() if targets is None else self.head_of_targets(states, targets)
        )
        scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        if scale != 1:
            logits = logits * scale
        if cap := getattr(config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        self.on_activity()
        return logits

    def head_of_targets(self, states: torch.Tensor, targets: torch.Tensor) -> Any:
        products = (states.float() * self.head.weight[targets].float()).sum(dim=-1)
        return products if self.head.bias is None else products + self.head.bias[targets]

    @contextmanager
    def attention(self, name: str) -> Iterator[None]:
        """Has the decoder call the attention function that was registered with transformers by this name."""
        config = self.decoder.config
        before, config._attn_implementation = config._attn_implementation, name
        try:
            yield
        finally:
            config._attn_implementation = before

    def as_input(self, completion: list[int]) -> list[int]:
        """A policy may write the token that stands for an image. It is read back as padding."""
        if not self.vision:
            return completion
        return [PADDING if token == self.vision.image_token else token for token in completion]

    def tensor(self, rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor(rows, dtype=torch.long, device=self.device)

    @torch.no_grad()
    def load_weights(self, folder: str) -> None:
        """Copies in the weights of another folder of this model. No tensor changes its address."""
        source = load_model(folder, self.architecture, torch.device("cpu"), "auto").state_dict()
        for name, parameter in self.model.named_parameters():
            if name not in source or source[name].shape != parameter.shape:
                raise InputError(f"The weights in {folder} are another model's: {name} does not fit.")
            parameter.copy_(source[name])
            self.on_activity()

    def wrap_layer(self, index: int, layer: Any) -> None:
        """transformers checkpoints only in training mode, which would also switch dropout on."""
        forward = layer.forward

        def run(*arguments: Any, **options: Any) -> Any:
            self.on_activity()
            return forward(*arguments, **options)

        def checkpointed(*arguments: Any, **options: Any) -> Any:
            if not torch.is_grad_enabled() or index >= self.checkpointed_layers:
                return run(*arguments, **options)
            return checkpoint(run, *arguments, use_reentrant=False, preserve_rng_state=False, **options)

        layer.forward = checkpointed

    @torch.no_grad()
    def check_head(self) -> None:
        """A family that changes its logits in an unknown way would be trained on a wrong distribution."""
        ids = self.tensor([[1, 2]])
        own = self.model(input_ids=ids, use_cache=False).logits[0].float()
        ours = self.logits(self.read(ids)[0][0])
        if (own - ours).norm() > 0.02 * own.norm():
            family = self.model.config.model_type
            raise InputError(
                f"A {family} model changes its logits in a way that cohort does not know. Name another."
            )


def load_model(
    folder: str,
    architecture: Architecture,
    device: torch.device,
    dtype: torch.dtype | Literal["auto"] | None = None,
) -> Any:
    """In the architecture's precision, unless told. On the CPU, `auto` maps the files and copies nothing."""
    try:
        model, report = architecture.loader.from_pretrained(
            folder,
            dtype=dtype or architecture.dtype,
            device_map=device,
            trust_remote_code=False,
            output_loading_info=True,
            **load_options(architecture),
        )
    except Exception as error:
        fix = (
            "Set `precision: bfloat16`, or free the device."
            if is_out_of_memory(error)
            else "Check its files."
        )
        raise InputError(
            f"Cannot load the model in {folder} on {device} ({first_line(error)}). {fix}"
        ) from error
    if report["missing_keys"]:
        # transformers would fill them with random numbers.
        raise InputError(
            f"The model in {folder} has no {min(report['missing_keys'])}. Name a whole causal model."
        )
    keep_differentiable(model.eval())
    return model.requires_grad_(False)
