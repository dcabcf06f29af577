"""Runs a workload of bench/workloads.ts, given as JSON, in TRL, and prints its timing as JSON."""

import json
import math
import sys
import tempfile
import time
from itertools import pairwise
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, PreTrainedModel, TrainerCallback
from trl import GRPOConfig, GRPOTrainer


class Stopwatch(TrainerCallback):
    """The marks are the start of the first round, and the end of each."""

    def __init__(self) -> None:
        self.marks: list[float] = []

    def on_step_begin(self, *_arguments: Any, **_keywords: Any) -> None:
        if not self.marks:
            self.mark()

    def on_step_end(self, *_arguments: Any, **_keywords: Any) -> None:
        self.mark()

    def mark(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.marks.append(time.perf_counter())


def alternate(completions: list[Any], **_columns: Any) -> list[float]:
    return [float(sample % 2) for sample in range(len(completions))]


def configure(workload: dict[str, Any], folder: str) -> GRPOConfig:
    rollouts = len(workload["questions"]) * workload["group"]
    return GRPOConfig(
        folder,
        use_cpu=workload["device"] == "cpu",
        # TRL's default is autocast over float32 weights. Over bfloat16 weights it is faster still.
        bf16=workload["precision"] == "bfloat16",
        gradient_checkpointing=False,
        gradient_accumulation_steps=rollouts // workload["settings"]["per_device_train_batch_size"],
        num_generations=workload["group"],
        max_completion_length=workload["maxTokens"],
        temperature=workload["temperature"],
        beta=0.0,
        learning_rate=workload["learningRate"],
        max_steps=workload["rounds"],
        logging_steps=1,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
        **workload["settings"],
    )


def time_rounds(model: PreTrainedModel, workload: dict[str, Any]) -> dict[str, Any]:
    system = {"role": "system", "content": workload["system"]}
    rows = [{"prompt": [system, {"role": "user", "content": text}]} for text in workload["questions"]]
    stopwatch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        trainer = GRPOTrainer(
            model=model,
            reward_funcs=alternate,
            args=configure(workload, folder),
            train_dataset=Dataset.from_list(rows),
            peft_config=LoraConfig(
                r=workload["rank"], lora_alpha=workload["rank"], target_modules="all-linear"
            ),
            callbacks=[stopwatch],
        )
        trainer.train()
    # Takes the adapter out of the model again.
    trainer.model.unload()

    key = "completions/mean_length"
    lengths = [entry[key] for entry in trainer.state.log_history if key in entry]
    return {
        "seconds": [end - start for start, end in pairwise(stopwatch.marks)],
        "tokensPerRound": len(rows) * workload["group"] * sum(lengths) / len(lengths),
    }


def main(workload: dict[str, Any]) -> None:
    torch.set_num_threads(workload["threads"])
    model = AutoModelForCausalLM.from_pretrained(workload["model"], dtype=workload["precision"])
    # One batch calls every kernel that a round does, in a fraction of its time.
    problems = math.ceil(workload["settings"]["per_device_train_batch_size"] / workload["group"])
    time_rounds(model, {**workload, "questions": workload["questions"][:problems], "rounds": 1})
    print(json.dumps(time_rounds(model, workload)))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
