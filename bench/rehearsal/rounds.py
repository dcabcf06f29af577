"""What a first round asks of the real `Engine`, at the shapes of the recipes in experiments/papers."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

import transformers
from cohort_engine import engine as engine_module
from cohort_engine import trainer
from cohort_engine.adapters import size_of
from cohort_engine.engine import Engine
from cohort_engine.sampling.decoder import Decoder
from cohort_engine.sampling.scheduler import Scheduler
from cohort_engine.serve import Reporter
from cohort_engine.update import Update

from .fake_files import fake_files
from .fake_gpu import GPU_BYTES, FakeGpu, fake_gpu

PROMPT_TOKENS = 256
#: The host reads every token as this one, so a rollout ends at the host's first look.
END_TOKEN = 1


@dataclass(frozen=True)
class Recipe:
    config: dict[str, object]
    group: int
    max_tokens: int
    top_p: float = 1

    @property
    def longest_sequence(self) -> int:
        return PROMPT_TOKENS + self.max_tokens


#: Qwen2.5-3B, in all its weights.
CO_RL = Recipe(
    {
        "model_type": "qwen2",
        "num_hidden_layers": 36,
        "hidden_size": 2048,
        "intermediate_size": 11008,
        "num_attention_heads": 16,
        "num_key_value_heads": 2,
    },
    group=12,
    max_tokens=3072,
)
#: Qwen3-0.6B, with an adapter and the built-in sampler.
AGON = Recipe(
    {
        "model_type": "qwen3",
        "num_hidden_layers": 28,
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
    },
    group=8,
    max_tokens=16384,
    top_p=0.95,
)
#: Llama-3.1-8B, the larger of the 7B recipe's pair.
CO_RL_7B = Recipe(
    {
        "model_type": "llama",
        "num_hidden_layers": 32,
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 128256,
        "tie_word_embeddings": False,
    },
    group=12,
    max_tokens=3072,
)
#: Qwen2.5-32B, under an adapter.
LARGE_BASE = Recipe(
    {
        "model_type": "qwen2",
        "num_hidden_layers": 64,
        "hidden_size": 5120,
        "intermediate_size": 27648,
        "num_attention_heads": 40,
        "num_key_value_heads": 8,
        "vocab_size": 152064,
        "tie_word_embeddings": False,
    },
    group=12,
    max_tokens=3072,
)
UNLESS_STATED = {"vocab_size": 151936, "max_position_embeddings": 32768, "tie_word_embeddings": True}
AGON_PROBLEMS = 8
AGON_LORA_RANK = 16
#: Beside a trainer of Co-RL's, a GPU has the other policy's, and two sleeping vLLMs.
OTHER_STATE_BYTES = 12 * 3_210_000_000
PROCESS_BYTES = 2 * 600_000_000 + 2 * 1_500_000_000


@dataclass
class Rehearsal:
    recipe: Recipe
    engine: Engine
    gpu: FakeGpu
    folder: Path

    def update(self, name: str, rollouts: int, **settings: object) -> None:
        """One step on this many rollouts for each rank, which all ran to the cap."""
        tokens = self.recipe.max_tokens
        sequences = [
            {
                "promptIds": array("i", [index // self.recipe.group] * PROMPT_TOKENS),
                "tokenIds": array("i", [END_TOKEN] * tokens),
                "sampledLogProbs": array("f", [-1] * tokens),
                "advantage": (-1) ** index,
                "weight": 1,
            }
            for index in range(rollouts * self.engine.ranks.size)
        ]
        request = {
            "key": "",
            "nextKey": "",
            "momenta": {},
            "batches": [{"rate": 1e-6, "divisor": tokens * len(sequences), "sequences": sequences}],
            # Any but 1 takes one more copy of the logits.
            "temperature": 0.7,
            "samplerCorrection": True,
            "loss": {
                "objective": "clip",
                "clipLow": 0.2,
                "clipHigh": 0.2,
                "dualClip": None,
                "kl": 0,
                "entropyBonus": 0,
            },
            "optimiser": {
                "beta1": 0.9,
                "beta2": 0.95,
                "epsilon": 1e-8,
                "weightDecay": 0,
                "maxGradientNorm": 1,
            },
        }
        start_digests = trainer.start_digests

        @self.gpu.phase("digest")
        def digest_at_once(student):
            digests = start_digests(student)
            digests()
            return digests

        with self.gpu.phase(name), patch.object(trainer, "start_digests", digest_at_once):
            [step] = self.engine.train(request | settings)["steps"]
        if step["skipped"]:
            raise RuntimeError(f"The step was skipped: {step['skipped']}.")

    def smallest_update(self, rollouts: int = 2) -> None:
        """What `plan` estimates: one sequence at a time, with every layer checkpointed."""
        self.update("smallestUpdate", rollouts, microBatchTokens=self.recipe.longest_sequence)

    def publish_and_save(self, precision: str) -> None:
        requests = {"publish": {"teacher": None, "precision": precision}, "save": {}}
        for call, request in requests.items():
            out = self.folder / call
            with self.gpu.phase(call):
                getattr(self.engine, call)({"key": "", "out": str(out), **request})
                # An adapter's files are really written.
                self.gpu.counts["writtenBytes"] += out.stat().st_size if out.is_file() else 0

    def sleep(self, name: str, taken: int) -> None:
        self.gpu.taken = taken
        with self.gpu.phase(name):
            self.engine.sleep()
        self.gpu.taken = 0

    def apart(self, owner: object, function: str, phase: str):
        """Counts the last call of one of the engine's functions as a phase of its own."""
        return patch.object(owner, function, self.gpu.phase(phase)(getattr(owner, function)))

    def report(self) -> dict[str, object]:
        model, tokens = self.engine.describe(), self.recipe.longest_sequence
        return {"phases": self.gpu.phases, "model": model, "longestSequence": tokens}


def full_weights(ranks: int, **changes: object) -> dict[str, object]:
    with rehearsing(CO_RL, ranks, changes) as rehearsal:
        engine, gpu = rehearsal.engine, rehearsal.gpu
        with gpu.phase("restore"):
            engine.restore({"key": "", "save": None, "teachers": []})
        # Two full micro-batches, since the second finds the gradients in place.
        with recording(Update, "layers_to_checkpoint") as checkpointed:
            rehearsal.update("update", 10)
        rehearsal.smallest_update()
        rehearsal.publish_and_save("bfloat16")

        others = OTHER_STATE_BYTES // ranks if ranks > 1 else 0
        rehearsal.sleep("sleep", PROCESS_BYTES + others)
        with gpu.phase("wake"):
            student = engine.held("")
        rehearsal.sleep("crowdedSleep", GPU_BYTES // 2)
        with gpu.phase("crowdedWake"):
            engine.held("")
        with gpu.phase("loadSave"):
            student.load(str(rehearsal.folder / "save"), [])
        return rehearsal.report() | {"checkpointedLayers": checkpointed}


def adapter(ranks: int, **changes: object) -> dict[str, object]:
    with rehearsing(AGON, ranks, changes) as rehearsal:
        engine, gpu = rehearsal.engine, rehearsal.gpu
        start = {"key": "", "adapter": new_adapter(rehearsal), "moments": None, "teachers": {}}
        with gpu.phase("restore"):
            engine.restore(start)
        rehearsal.update("update", 1)
        rehearsal.smallest_update()
        rehearsal.publish_and_save("float32")
        return rehearsal.report()


def full_weights_7b(ranks: int) -> dict[str, object]:
    with rehearsing(CO_RL_7B, ranks, {}) as rehearsal:
        with rehearsal.gpu.phase("restore"):
            rehearsal.engine.restore({"key": "", "save": None, "teachers": []})
        rehearsal.smallest_update()
        return rehearsal.report()


def sharded_base(ranks: int) -> dict[str, object]:
    """`probe` is one device's score of a short text, which vLLM is checked against before any update."""
    with rehearsing(LARGE_BASE, ranks, {}) as rehearsal:
        engine, gpu, start = rehearsal.engine, rehearsal.gpu, new_adapter(rehearsal)
        text = {"promptIds": array("i", [2, 3]), "tokenIds": array("i", range(30))}
        with gpu.phase("probe"):
            engine.score({"adapter": start, "temperature": 1, "sequences": [text]})
        with gpu.phase("restore"):
            engine.restore({"key": "", "adapter": start, "moments": None, "teachers": {}})
        # An adapter's gradient is in place from the start, so a second micro-batch would need no more.
        rehearsal.smallest_update(rollouts=1)
        rehearsal.sleep("crowdedSleep", GPU_BYTES // 2)
        with gpu.phase("crowdedWake"):
            engine.held("")
        return rehearsal.report()


def sampler(**changes: object) -> dict[str, object]:
    """`prompts` reads a round's prompts, and `decoding` is the steps between two looks by the host."""
    with rehearsing(AGON, 1, changes) as rehearsal:
        engine, gpu = rehearsal.engine, rehearsal.gpu
        request = {
            "adapter": new_adapter(rehearsal),
            "prompts": [{"prompt": {}, "seeds": list(range(AGON.group))} for _ in range(AGON_PROBLEMS)],
            "temperature": 0.6,
            "topP": AGON.top_p,
            "topK": None,
            "maxTokens": AGON.max_tokens,
        }
        # The first call also checks the fast path, makes the cache and captures a graph.
        with gpu.phase("firstSample"):
            engine.sample(request)
        with (
            rehearsal.apart(Decoder, "prefill", "prompts"),
            rehearsal.apart(Scheduler, "decode_steps", "decoding"),
        ):
            engine.sample(request)
        rehearsal.sleep("crowdedSleep", GPU_BYTES // 2)
        with gpu.phase("crowdedWake"):
            engine.network_with({"adapter": None})
        with gpu.phase("loadWeights"):
            engine.network_with({"adapter": None, "trained": {"digest": "new", "folder": rehearsal.folder}})
        return rehearsal.report()


@contextmanager
def rehearsing(recipe: Recipe, ranks: int, changes: dict[str, object]) -> Iterator[Rehearsal]:
    """An engine as rank 0 of `ranks`. `changes` are to the model's configuration."""
    with TemporaryDirectory() as folder, fake_gpu() as gpu, fake_files(gpu):
        settings = UNLESS_STATED | recipe.config | changes
        transformers.AutoConfig.for_model(**settings, dtype="bfloat16").save_pretrained(folder)
        warnings: list[str] = []
        reporter = Reporter(lambda reply: "warning" in reply and warnings.append(reply["warning"]))
        with patch.object(engine_module, "Prompts", prompts_without_tokenizer):
            engine = Engine({"folder": folder, "device": "cuda:0", "precision": "bfloat16"}, reporter)
        engine.assign({"rank": 0, "size": ranks, "rendezvous": f"{folder}/rendezvous"})
        yield Rehearsal(recipe, engine, gpu, Path(folder))
    if warnings:
        raise RuntimeError(f"The engine fell back to a slower way: {warnings[0]}")


@contextmanager
def recording(owner: object, function: str) -> Iterator[list[object]]:
    """Yields what the calls of one of the engine's functions return."""
    results, original = [], getattr(owner, function)

    def record(*arguments: object) -> object:
        results.append(original(*arguments))
        return results[-1]

    with patch.object(owner, function, record):
        yield results


def prompts_without_tokenizer(*_: object) -> SimpleNamespace:
    return SimpleNamespace(
        vision=None,
        end_tokens={END_TOKEN},
        render=lambda _: {"text": "", "ids": array("i", range(PROMPT_TOKENS))},
        stop_check=lambda _: None,
        decode=lambda _: "",
    )


def new_adapter(rehearsal: Rehearsal) -> dict[str, object]:
    shape = {"projections": rehearsal.engine.architecture.projections, "rank": AGON_LORA_RANK, "scale": 1}
    file = rehearsal.folder / "adapter"
    with file.open("wb") as zeros:
        zeros.truncate(4 * size_of(shape))
    return {**shape, "digest": "adapter", "file": str(file)}
