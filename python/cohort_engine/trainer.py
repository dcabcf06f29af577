"""The `Trainer` of engines/engine.ts. Every rank gets every call, and keeps its state under one key."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Protocol

import torch

from . import messages
from .errors import NonRetryableError, StateLost
from .offload import Offload
from .ranks import Ranks, shard_of
from .scoring import check_sequences, score
from .serve import Reporter
from .update import MICRO_BATCH_TOKENS, Trainable, Update

#: Float32 tensors by name: an adapter's one, or a DTensor for each of a model's parameters.
Tensors = dict[str, torch.Tensor]


class Student(Trainable, Protocol):
    """An adapter or all of a model's weights, with the weights of its EMA teachers."""

    weights: Tensors
    teachers: dict[str, Tensors]
    #: Waits for them the first time, and then every rank must call it.
    digests: Callable[[], messages.Digests]

    def computing(self) -> AbstractContextManager[None]:
        """Surrounds the passes through the network."""

    def start_digest(self, weights: Tensors) -> Callable[[], str]:
        """Returns what waits for it. The weights must not change before that is called."""

    def publish(self, weights: Tensors, request: messages.PublishRequest) -> None: ...

    def save(self, out: str) -> None: ...

    def tensors(self) -> list[torch.Tensor]:
        """All that this rank keeps on its device between calls, but for the teachers."""


@dataclass
class State:
    key: str
    group: messages.RankGroup
    student: Student
    offload: Offload = field(default_factory=Offload)

    def sleep(self) -> None:
        teachers = [shard_of(each) for weights in self.student.teachers.values() for each in weights.values()]
        self.offload.to_host([*self.student.tensors(), *teachers])


class Trainer:
    def __init__(self, ranks: Ranks, reporter: Reporter) -> None:
        self.ranks = ranks
        self.reporter = reporter
        self.state: State | None = None

    def hold(self, key: str, student: Student) -> None:
        self.state = State(key, self.ranks.group, student)

    def train(self, request: messages.TrainRequest) -> messages.UpdateResult:
        student = self.held(request["key"])
        for batch in request["batches"]:
            check_sequences(batch["sequences"], student.network.architecture)
        momenta = [(teacher_of(student, name), share) for name, share in request["momenta"].items()]
        self.state = None
        with student.computing():
            steps = Update(student, request, self.ranks, self.reporter).run()
            for teacher, momentum in momenta:
                for name, weight in student.weights.items():
                    shard_of(teacher[name]).mul_(momentum).add_(shard_of(weight), alpha=1 - momentum)
            if request.get("isInterim"):
                student.digests = cache(lambda: start_digests(student)())
            else:
                student.digests = start_digests(student)
        self.hold(request["nextKey"], student)
        return {"steps": steps}

    def digests(self, request: dict[str, str]) -> messages.Digests:
        return self.held(request["key"]).digests()

    def publish(self, request: messages.PublishRequest) -> None:
        student, teacher = self.held(request["key"]), request["teacher"]
        student.publish(teacher_of(student, teacher) if teacher else student.weights, request)

    def save(self, request: messages.SaveRequest) -> None:
        self.held(request["key"]).save(request["out"])

    def score_held(self, request: messages.HeldScoreRequest) -> list[array[float]]:
        student = self.held(request["key"])
        check_sequences(request["sequences"], student.network.architecture)
        # A pass that fails halfway leaves FSDP in no state to go on.
        self.state = None
        scorer = student.reference() if request.get("untrained") else nullcontext(student.network)
        with student.computing(), scorer as network:
            budget = MICRO_BATCH_TOKENS[self.ranks.device.type]
            scores = score(network, request["sequences"], request["temperature"], self.ranks, budget)
        self.hold(request["key"], student)
        return scores

    def held(self, key: str) -> Student:
        """Ranks that are still one group have one key, so all of them refuse, before any collective call."""
        if self.state and self.state.group != self.ranks.group:
            self.state = None
        if self.state is None or self.state.key != key:
            raise StateLost("The trainer no longer holds these weights. They must be restored from a save.")
        self.state.offload.to_device()
        return self.state.student


def start_digests(student: Student) -> Callable[[], messages.Digests]:
    own = student.start_digest(student.weights)
    teachers = {name: student.start_digest(weights) for name, weights in sorted(student.teachers.items())}

    def finish() -> messages.Digests:
        return {"digest": own(), "teachers": {name: digest() for name, digest in teachers.items()}}

    return cache(finish)


def teacher_of(student: Student, name: str) -> Tensors:
    if name not in student.teachers:
        raise NonRetryableError(f"The trainer was restored without the EMA teacher {name}.")
    return student.teachers[name]
