"""
Runs the sampler on tiny random models, and prints what happened as JSON for sampler.full.test.ts to judge.
It is one program because importing PyTorch takes longer than all its cases. It needs TRITON_INTERPRET=1.
"""

import json
import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

sys.path.insert(0, str(Path(__file__).parents[3] / "python"))

from cohort_engine.adapters import Lora, size_of
from cohort_engine.architecture import Architecture
from cohort_engine.errors import NonRetryableError
from cohort_engine.network import Network
from cohort_engine.sampling import Prompt, Rollout, Sampler, attention, kernels, scheduler, why_plain
from cohort_engine.sampling.decoder import Decoder, RowInput
from cohort_engine.sampling.graphs import CaptureError
from cohort_engine.sampling.plain import sample_plainly
from cohort_engine.sampling.rollouts import draw
from cohort_engine.sampling.scheduler import Limits, Scheduler

FAMILIES = ["llama", "qwen2", "qwen3", "olmo2", "granite", "gpt2"]
VOCABULARY = 300
CONTEXT = 128
END_TOKENS = set(range(1, 12))
SETTINGS = {"temperature": 0.8, "topP": 0.95, "topK": None}
#: As on a GPU, but with fewer rows than rollouts.
FEW_ROWS = Limits(rows=5, cache_tokens=4096, prefill_tokens=64, steps=16)


def config_of(family, **changes):
    sizes = {"hidden_size": 96, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16}
    heads = {"num_attention_heads": 6, "num_key_value_heads": 6 if family == "gpt2" else 2}
    tokens = {"vocab_size": VOCABULARY, "pad_token_id": None, "bos_token_id": 1, "eos_token_id": 1}
    rest = {"max_position_embeddings": CONTEXT, "initializer_range": 0.1}
    return transformers.AutoConfig.for_model(family, **sizes | heads | tokens | rest | changes)


def network_of(family, **changes):
    with tempfile.TemporaryDirectory() as folder:
        config_of(family, **changes).save_pretrained(folder)
        architecture = Architecture(folder, torch.float32)
    torch.manual_seed(1)
    model = transformers.AutoModelForCausalLM.from_config(architecture.config)
    return Network(model.eval().requires_grad_(False), architecture)


def lora_of(network):
    shape = {"projections": network.architecture.projections, "rank": 2, "scale": 2}
    return Lora(shape, 0.05 * torch.randn(size_of(shape), device=network.device))


def sampler_of(network, limits=FEW_ROWS, end_tokens=END_TOKENS, kind=Sampler):
    warnings = []
    sampler = kind(network, end_tokens, warnings.append)
    sampler.limits = limits
    return sampler, warnings


def groups(lengths=(1, 17, 40, 100), size=3, max_tokens=40):
    """By default one prompt is a single token, one fills a page, and one comes near the context's end."""
    prompts = [
        Prompt(
            random.Random(length).choices(range(VOCABULARY), k=length),
            None,
            min(max_tokens, CONTEXT - length),
        )
        for length in lengths
    ]
    return [(prompt, 100 * len(prompt.ids) + index) for prompt in prompts for index in range(size)]


def compared(sampler, wanted, settings=SETTINGS):
    """The rollouts of this sampler and of the plain loop."""
    ours = sampler.sample(wanted, settings)
    plain = [Rollout(prompt, seed) for prompt, seed in wanted]
    sample_plainly(sampler.network, plain, settings, sampler.end_tokens, replace(FEW_ROWS, rows=64))
    return {"ours": [shown(each) for each in ours], "plain": [shown(each) for each in plain]}


def shown(rollout):
    means = [rollout.entropy / len(rollout.tokens), rollout.certainty / len(rollout.tokens)]
    return {"tokens": rollout.tokens, "measures": rollout.log_probs + means}


def watching(owner, method):
    return patch.object(owner, method, autospec=True, side_effect=getattr(owner, method))


def families():
    results = {}
    for family in FAMILIES:
        network = network_of(family)
        sampler, warnings = sampler_of(network)
        with network.adapters.using(lora_of(network)):
            results[family] = {"warnings": warnings, **compared(sampler, groups())}
    return results


def refill():
    sampler, _ = sampler_of(network_of("llama"), replace(FEW_ROWS, steps=1))
    with watching(Decoder, "prefill") as prefill, watching(scheduler, "extend") as extend:
        rollouts = compared(sampler, groups(size=6))
    return {
        "prefilled": [len(ids) for call in prefill.call_args_list for ids, _ in call.args[1]],
        "rows": [len(call.args[0]) for call in extend.call_args_list],
        **rollouts,
    }


def equal_rollouts():
    """With two tokens to choose from, a group's rollouts part one by one."""
    sampler, _ = sampler_of(network_of("llama"), replace(FEW_ROWS, rows=64, steps=1))
    with watching(Decoder, "set_rows") as set_rows:
        rollouts = compared(sampler, groups(lengths=(20,), size=16), SETTINGS | {"topK": 2})
    return {"computed": sum(len(call.args[1]) for call in set_rows.call_args_list), **rollouts}


def few_pages():
    network, results = network_of("llama"), []
    for cache_tokens, steps in [(1, 16), (200, 1)]:
        sampler, warnings = sampler_of(
            network, replace(FEW_ROWS, cache_tokens=cache_tokens, steps=steps), end_tokens={1}
        )
        with watching(Scheduler, "preempt") as preempt:
            rollouts = compared(sampler, groups(lengths=(1, 17, 20), size=2, max_tokens=90))
        results.append({"preempted": preempt.call_count, "warnings": warnings, **rollouts})
    return results


def host_reads():
    """Tensors on the meta device have no values, so any read by the host raises."""

    def read_in_decode(network):
        decoder = Decoder(network, rows=2, pages=8, graphs=None)
        decoder.set_rows([RowInput(token=5, position=0, start=0, pages=[page]) for page in (1, 2)])
        with torch.device("meta"):
            inputs = torch.empty(2, 2).double(), torch.empty(2).long(), torch.empty(VOCABULARY).bool()
        try:
            with network.attention(attention.PAGED_ATTENTION), network.adapters.using(lora):
                for settings in ({}, {"topK": 5}, {"temperature": 0}):
                    decoder.decode(*inputs, SETTINGS | settings)
        except RuntimeError as error:
            return str(error)
        return None

    results = {}
    for family in FAMILIES:
        network = network_of(family)
        network.model.to("meta")
        network.device = torch.device("meta")
        lora = lora_of(network)
        results[family] = read_in_decode(network)
    network.head.register_forward_hook(lambda _head, _inputs, logits: logits * logits.sum().item())
    return {"families": results, "planted": read_in_decode(network)}


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: a replay repeats operations on the same tensors, without the model."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, _types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.operations.append((operation, arguments, options or {}, result))
        return result

    def replay(self, output):
        latest = {}
        for operation, *inputs, recorded in self.operations:
            arguments, options = tree_map_only(torch.Tensor, lambda each: latest.get(id(each), each), inputs)
            result = operation(*arguments, **options)
            latest.update(zip(map(id, tree_leaves(recorded)), tree_leaves(result), strict=True))
        return output.copy_(latest[id(output)])


class RecordedGraphs:
    def capture(self, step):
        step()
        with Recording() as recording:
            output = step()
        return lambda: recording.replay(output)


class RecordingSampler(Sampler):
    def new_graphs(self):
        return RecordedGraphs()


def replayed():
    network = network_of("qwen2")
    sampler, warnings = sampler_of(network, replace(FEW_ROWS, rows=20), kind=RecordingSampler)
    wanted = groups(lengths=(3, 30), size=11, max_tokens=20)
    lora = lora_of(network)
    calls = []

    def sample():
        with watching(RecordedGraphs, "capture") as capture:
            calls.append({**compared(sampler, wanted), "captures": capture.call_count})

    sample()
    with network.adapters.using(lora):
        sample()
        lora.values.copy_(lora_of(network).values)
        sample()
        network.model.get_submodule("model.layers.0.mlp.up_proj").weight.neg_()
        sample()
        sampler.sleep()
        sample()
    return {"warnings": warnings, "calls": calls}


def kernel():
    """Its error beside a direct softmax over each row's tokens. Every place that is not live holds NaN."""
    errors = []
    spans = [(0, 1), (15, 16), (3, 64), (7, 300)]
    for heads, key_heads, width, splits in [(8, 1, 64, 2), (4, 2, 80, 4), (20, 1, 8, 1)]:
        table = torch.randperm(80).view(4, 20).int()
        keys, values = torch.full((2, 80, 16, key_heads, width), torch.nan)
        query = torch.randn(4, heads, width)
        expected = []
        for row, (start, end) in enumerate(spans):
            slots = (table[row, :, None] * 16 + torch.arange(16)).flatten()[start:end]
            live = torch.randn(2, end - start, key_heads, width)
            keys.flatten(0, 1)[slots], values.flatten(0, 1)[slots] = live
            key, value = live.repeat_interleave(heads // key_heads, dim=2)
            weights = (0.3 * torch.einsum("hw,thw->ht", query[row], key)).softmax(dim=-1)
            expected.append(torch.einsum("ht,thw->hw", weights, value))
        starts, ends = torch.tensor(spans).T.contiguous()
        with patch.object(kernels, "MOST_SPLITS", splits):
            output = kernels.attend_with_triton(query, keys, values, table, starts, ends.int(), 0.3)
        errors.append(float((output - torch.stack(expected)).abs().max()))

    reader = patch.object(attention, "page_reader", attention.triton_reader)
    with reader, patch.object(kernels, "MOST_SPLITS", 1):
        sampler, warnings = sampler_of(network_of("llama"))
        rollouts = compared(sampler, groups(lengths=(70,), size=2, max_tokens=3))
    return {"errors": errors, "warnings": warnings, **rollouts}


def drawn():
    """Draws among ten levels of tied logits, beside a stable sort and one running sum in float64."""
    logits = torch.randint(10, (200, VOCABULARY)).float()
    uniforms = torch.cat([torch.tensor([0, 1 - 2**-32], dtype=torch.float64), torch.rand(198).double()])
    results = []
    for top_k, top_p in [(None, 1), (1, 1), (45, 1), (None, 0.7), (45, 0.83), (1000, 0.01)]:
        ranked, order = logits.double().softmax(dim=-1).sort(descending=True, stable=True)
        ranked, order = ranked[:, :top_k], order[:, :top_k]
        kept = ranked * (ranked.cumsum(dim=-1) - ranked < top_p * ranked.sum(dim=-1, keepdim=True))
        cumulative = torch.zeros_like(logits).double().scatter(1, order, kept).cumsum(dim=-1)
        expected = (cumulative <= uniforms[:, None] * cumulative[:, -1:]).sum(dim=-1)
        tokens, _ = draw(logits, uniforms, {"temperature": 1, "topK": top_k, "topP": top_p})
        results.append({"tokens": tokens.tolist(), "expected": expected.tolist()})
    return results


def fallbacks():
    def outcome(sampler, warnings):
        rollouts = compared(sampler, groups(lengths=(2, 20), size=2, max_tokens=6))
        return {"warnings": warnings, "isFast": sampler.fallback is None, **rollouts}

    def newest_token_only(table, _starts, ends):
        return attention.torch_reader(table, ends - 1, ends)

    llama = network_of("llama")
    results = {
        "window": outcome(*sampler_of(network_of("mistral", sliding_window=4))),
        "recurrent": outcome(*sampler_of(network_of("lfm2", layer_types=["conv", "full_attention"]))),
    }
    with patch.object(attention, "page_reader", newest_token_only):
        results["wrong"] = outcome(*sampler_of(llama))
    checked = sampler_of(llama, kind=RecordingSampler)
    with patch.object(RecordedGraphs, "capture", side_effect=CaptureError("no graph today")):
        results["captureAtLoad"] = outcome(*sampler_of(llama, kind=RecordingSampler))
        results["captureLater"] = outcome(*checked)
    return results


def reasons():
    default = transformers.AutoConfig.for_model
    names = ["llama", "qwen2", "qwen3", "gpt2", "mistral", "gemma2", "gemma3", "mamba", "qwen3_next", "bloom"]
    longer = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 10000.0}
    configs = {name: default(name) for name in names} | {"dynamic": default("llama", rope_parameters=longer)}
    return {name: why_plain(config) for name, config in configs.items()}


def failures():
    def failure_of(sampler, wanted):
        try:
            sampler.sample(wanted, SETTINGS)
        except NonRetryableError as error:
            return str(error)
        return None

    def crowded(_layer, inputs):
        if inputs[0][..., 0].numel() > 30:
            inputs[0].new_empty(2**55)

    network = network_of("llama")
    sampler, warnings = sampler_of(network)
    wanted = groups(lengths=(20, 25), size=2)
    before = [each.tokens for each in sampler.sample(wanted, SETTINGS)]
    with network.model.get_submodule("model.layers.1.mlp").register_forward_pre_hook(crowded):
        shrunk = [each.tokens for each in sampler.sample(wanted, SETTINGS)]
        shrink_warnings = list(warnings)
        too_long = failure_of(sampler, groups(lengths=(50,)))
    lora = lora_of(network)
    lora.values.fill_(torch.nan)
    with network.adapters.using(lora):
        not_finite = failure_of(sampler, wanted)
    after = [each.tokens for each in sampler.sample(wanted, SETTINGS)]
    return {
        "before": before,
        "shrunk": shrunk,
        "warnings": shrink_warnings,
        "tooLong": too_long,
        "notFinite": not_finite,
        "after": after,
    }


CASES = [
    families,
    refill,
    equal_rollouts,
    few_pages,
    host_reads,
    replayed,
    kernel,
    drawn,
    fallbacks,
    reasons,
    failures,
]
torch.set_num_threads(1)
with torch.no_grad():
    print("\n" + json.dumps({case.__name__: case() for case in CASES}))
