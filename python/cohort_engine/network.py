"""A loaded model, cut in two before its head, so that logits are made only where and when they are needed."""

from __future__ import annotations

import inspect
from array import array
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from .adapters import Adapters
from .architecture import Architecture
from .devices import is_out_of_memory
from .errors import InputError, first_line
from .vision import Eyes

#: Any token will do for padding, which is masked or comes after all that is read.
PADDING = 0


class Network:
    def __init__(
        self,
        folder: str,
        architecture: Architecture,
        device: torch.device,
        eyes: Eyes | None,
        on_activity: Callable[[], None],
    ) -> None:
        self.architecture = architecture
        self.device = device
        self.eyes = eyes
        self.on_activity = on_activity
        if getattr(architecture.text, "num_key_value_heads", None) == 1:
            # When all heads share their keys, this CUDA kernel gets the last of 32n + 1 tokens wrong:
            # github.com/pytorch/pytorch/issues/191937.
            torch.backends.cuda.enable_mem_efficient_sdp(False)
        self.model = load_model(folder, architecture, device)
        self.head = self.model.get_output_embeddings()
        self.takes_positions = "position_ids" in inspect.signature(self.model.forward).parameters
        self.adapters = Adapters(self.model, architecture.projections)
        self.check_head()
        for name in architecture.layers:
            self.checkpoint_layer(self.model.get_submodule(name))
        if eyes:
            eyes.remember_features(self.model)

    def read(
        self, ids: torch.Tensor, images: list[array[int]] | None = None, **inputs: Any
    ) -> tuple[torch.Tensor, Any]:
        """From ids [rows, tokens] to the head's input [rows, tokens, width], and the cache if any."""
        if images:
            if not self.eyes:
                raise InputError("This model cannot see images. Name a vision-language model.")
            inputs |= self.eyes.inputs(images, ids)
        caught: list[torch.Tensor] = []

        def catch(_head: Any, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor:
            caught.append(arguments[0])
            return arguments[0][:, :0]

        with self.head.register_forward_pre_hook(catch):
            output = self.model(input_ids=ids, **{"use_cache": False, **inputs})
        return caught.pop(), getattr(output, "past_key_values", None)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        """From [tokens, width] to float32 [tokens, vocabulary], with what some families do after the head."""
        config = self.architecture.text
        logits: torch.Tensor = self.head(states).float()
        scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        if scale != 1:
            logits = logits * scale
        if cap := getattr(config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        self.on_activity()
        return logits

    def as_input(self, completion: list[int]) -> list[int]:
        """A policy may write the token that stands for an image. It is read back as padding."""
        image_token = self.eyes.image_token if self.eyes else None
        return [PADDING if token == image_token else token for token in completion]

    def tensor(self, rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor(rows, dtype=torch.long, device=self.device)

    def checkpoint_layer(self, layer: Any) -> None:
        """transformers checkpoints only in training mode, which would also switch dropout on."""
        forward = layer.forward

        def run(*arguments: Any, **options: Any) -> Any:
            self.on_activity()
            return forward(*arguments, **options)

        def checkpointed(*arguments: Any, **options: Any) -> Any:
            if not torch.is_grad_enabled():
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


def load_model(folder: str, architecture: Architecture, device: torch.device) -> Any:
    try:
        model, report = architecture.loader.from_pretrained(
            folder,
            dtype=architecture.dtype,
            device_map=device,
            trust_remote_code=False,
            output_loading_info=True,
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
    return model.eval().requires_grad_(False)
