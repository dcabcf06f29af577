"""The requests and results of engines/engine.ts, which documents them. Typed arrays arrive as `array`."""

from __future__ import annotations

from array import array
from typing import Literal, NotRequired, TypedDict

import torch


class Launch(TypedDict):
    folder: str
    device: str
    precision: str
    threads: NotRequired[int]


class NodePlace(TypedDict):
    rank: int
    size: int
    interface: str


class RankGroup(TypedDict):
    rank: int
    size: int
    rendezvous: str
    node: NotRequired[NodePlace]


class Projection(TypedDict):
    name: str
    inputs: int
    outputs: int


class AdapterShape(TypedDict):
    projections: list[Projection]
    rank: int
    scale: float


class AdapterFile(AdapterShape):
    digest: str
    file: str


class ModelFolder(TypedDict):
    digest: str
    folder: str


class Weights(TypedDict):
    adapter: AdapterFile | None
    trained: NotRequired[ModelFolder]


class Message(TypedDict):
    role: str
    content: str
    reasoning_content: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, object]]]
    tool_call_id: NotRequired[str]
    name: NotRequired[str]


class Continuation(TypedDict):
    ids: array[int]


class Prompt(TypedDict):
    messages: list[Message]
    #: A mapping is the template's arguments.
    chatTemplate: bool | dict[str, object]
    images: NotRequired[list[array[int]]]
    tools: NotRequired[list[dict[str, object]]]
    untrusted: NotRequired[list[str]]
    prefill: NotRequired[str]
    continued: NotRequired[Continuation]


class Tokenized(TypedDict):
    ids: list[array[int]]
    endTokens: list[int]


class RenderedPrompt(TypedDict):
    text: str
    ids: array[int]
    withBreaks: NotRequired[str]


class PromptToSample(TypedDict):
    prompt: Prompt
    seeds: list[int]


class SampleRequest(Weights):
    prompts: list[PromptToSample]
    temperature: float
    topP: float
    topK: int | None
    maxTokens: int
    stop: NotRequired[list[str]]


class Completion(TypedDict):
    text: str
    tokenIds: array[int]
    logProbs: array[float]
    stop: Literal["end", "length"]
    entropy: float
    certainty: float


class SampledPrompt(TypedDict):
    prompt: RenderedPrompt
    completions: list[Completion]


class TokenSequence(TypedDict):
    promptIds: array[int]
    tokenIds: array[int]
    images: NotRequired[list[array[int]]]
    isLabel: NotRequired[bool]


class ScoreRequest(Weights):
    temperature: float
    sequences: list[TokenSequence]


class TrainingSequence(TokenSequence):
    advantage: float
    tokenAdvantages: NotRequired[array[float]]
    weight: float
    sampledLogProbs: array[float]
    mask: NotRequired[array[int]]


class Batch(TypedDict):
    rate: float
    divisor: float
    sequences: list[TrainingSequence]


class LossSettings(TypedDict):
    #: clip, gspo, cispo, likelihood, or the user's FILE.py:NAME.
    objective: str
    clipLow: float
    clipHigh: float
    dualClip: float | None
    kl: float
    entropyBonus: float


class OptimiserSettings(TypedDict):
    beta1: float
    beta2: float
    epsilon: float
    weightDecay: float
    maxGradientNorm: float | None


class UpdateRequest(TypedDict):
    batches: list[Batch]
    temperature: float
    loss: LossSettings
    optimiser: OptimiserSettings
    samplerCorrection: bool
    microBatchTokens: NotRequired[int]


class StepReport(TypedDict):
    learningRate: float
    gradientNorm: float | None
    #: JSON has no NaN or infinity, so a sum that is not finite travels as null.
    totals: dict[str, float | None]
    skipped: Literal["no signal", "non-finite gradient"] | None
    seconds: float


class UpdateResult(TypedDict):
    steps: list[StepReport]


class RestoreAdapter(TypedDict):
    key: str
    adapter: AdapterFile
    moments: str | None
    teachers: dict[str, AdapterFile]


class RestoreWeights(TypedDict):
    key: str
    save: str | None
    teachers: list[str]


class TrainRequest(UpdateRequest):
    key: str
    nextKey: str
    momenta: dict[str, float]
    isInterim: NotRequired[bool]


class PublishRequest(TypedDict):
    key: str
    teacher: str | None
    precision: str
    out: str


class SaveRequest(TypedDict):
    key: str
    out: str


class HeldScoreRequest(TypedDict):
    key: str
    untrained: NotRequired[bool]
    temperature: float
    sequences: list[TokenSequence]


class Digests(TypedDict):
    digest: str
    teachers: dict[str, str]


class EmbedRequest(Weights):
    texts: list[str]
    longText: Literal["head", "chunks"]


class Embedding(TypedDict):
    vector: array[float]
    truncated: bool


def floats_of(tensor: torch.Tensor) -> array[float]:
    return array("f", tensor.detach().float().cpu().numpy().tobytes())
