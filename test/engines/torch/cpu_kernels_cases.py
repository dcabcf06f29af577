"""
Runs the engine's CPU kernels beside PyTorch's own, on models that are just large enough to get them, and
prints their relative errors as JSON for cpu-kernels.full.test.ts to judge.
"""

import json
import random
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

sys.path.insert(0, str(Path(__file__).parents[3] / "python"))

from cohort_engine import cpu_kernels, network, packing
from cohort_engine.adapters import Lora, size_of
from cohort_engine.architecture import Architecture
from cohort_engine.passes import TokenMeasures
from cohort_engine.sampling import Prompt, Sampler

VOCABULARY = 3000


def error(ours, expected):
    ours, expected = (
        torch.cat([part.detach().flatten().double() for part in parts]) for parts in (ours, expected)
    )
    return float((ours - expected).norm() / expected.norm())


def networks_of(family, dtype=torch.float32):
    """Two with equal weights, of which the second computes as transformers wrote it."""
    sizes = {"hidden_size": 256, "intermediate_size": 640, "num_hidden_layers": 2, "vocab_size": VOCABULARY}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 4 if family == "gpt2" else 2}
    rest = {"bos_token_id": 1, "eos_token_id": 1, "tie_word_embeddings": family == "gpt2"}
    with tempfile.TemporaryDirectory() as folder:
        transformers.AutoConfig.for_model(family, **sizes | heads | rest).save_pretrained(folder)
        architecture = Architecture(folder, dtype)

    def make():
        torch.manual_seed(1)
        model = transformers.AutoModelForCausalLM.from_config(architecture.config, dtype=dtype)
        for parameter in model.eval().requires_grad_(False).parameters():
            # Biases start at zero and norms at one, which would hide their loss.
            parameter.add_(0.03 * torch.randn_like(parameter))
        return network.Network(model, architecture)

    ours = make()
    with patch.object(network, "use_cpu_kernels"):
        return ours, make()


def lora_of(architecture, left_out=()):
    projections = [each for each in architecture.projections if not each["name"].endswith(left_out)]
    shape = {"projections": projections, "rank": 16, "scale": 1.5}
    return Lora(shape, (0.05 * torch.randn(size_of(shape))).to(architecture.dtype))


def tokens(count, seed):
    return random.Random(seed).choices(range(VOCABULARY), k=count)


def gradients(family):
    """Of all weights and an adapter, for a packed row beside one plain row for each completion."""
    ours, plain = networks_of(family)
    system, stem = tokens(9, 0), tokens(30, 1)
    groups = [
        (
            system + tokens(5, 2),
            [stem + tokens(90, 3), tokens(140, 4), stem, [], stem + tokens(100, 5), stem],
        ),
        (system + tokens(20, 6), [tokens(300, 7), tokens(3, 8)]),
        (system, [tokens(4, 9)]),
    ]
    lora = lora_of(ours.architecture)
    matrices = [matrix.requires_grad_() for pair in lora.matrices.values() for matrix in pair]

    def outcome(net, states):
        loss = net.logits(states).log_softmax(dim=-1)[:, 5] @ torch.linspace(-1, 2, len(states))
        return [states], torch.autograd.grad(loss, [*net.model.parameters(), *matrices])

    ours.model.requires_grad_()
    plain.model.requires_grad_()
    row = packing.Packing(groups, torch.float32, ours.device)
    with ours.adapters.using(lora), ours.attention(packing.PACKED_ATTENTION):
        states, slopes = outcome(ours, row.states(ours))
    with plain.adapters.using(lora), patch.object(cpu_kernels, "HAS_ONEDNN", False):
        rows = [
            plain.read(plain.tensor([prompt + completion]))[0][0, len(prompt) - 1 :]
            for prompt, completions in groups
            for completion in completions
        ]
        expected_states, expected_slopes = outcome(plain, torch.cat(rows))
    return {
        "states": error(states, expected_states),
        "gradient": error(slopes, expected_slopes),
        "tokens": len(row.ids),
    }


@torch.no_grad()
def sampling(family, dtype):
    """The sampler's log-probabilities beside the plain model's, as the adapter and the weights change."""
    ours, plain = networks_of(family, dtype)
    warnings, errors = [], []
    sampler = Sampler(ours, set(), warnings.append)
    prompts = [Prompt(tokens(length, length), None, 4) for length in (3, 21)]

    def compare(lora):
        with ours.adapters.using(lora), plain.adapters.using(lora):
            wanted = [(prompt, seed) for prompt in prompts for seed in range(2)]
            rollouts = sampler.sample(wanted, {"temperature": 1, "topP": 1, "topK": None})
            gaps = []
            for each in rollouts:
                states = plain.read(plain.tensor([each.prompt.ids + each.tokens[:-1]]))[0][0, -4:]
                expected = plain.logits(states).log_softmax(dim=-1)[range(4), each.tokens]
                gaps.append(float((torch.tensor(each.log_probs) - expected).abs().mean()))
        errors.append(sum(gaps) / len(gaps))

    compare(lora_of(ours.architecture))
    compare(lora_of(ours.architecture, left_out=("q_proj", "k_proj", "up_proj", "o_proj", "c_proj")))
    for each in (ours, plain):
        each.model.get_submodule(each.architecture.projections[1]["name"]).weight.neg_()
    compare(None)
    return {"errors": errors, "warnings": warnings, "isPacked": bool(sampler.packed.stacks)}


def product(shape, outputs):
    """Its result is changed in place, as some families do."""
    tensors = [torch.randn(each).requires_grad_() for each in (shape, (outputs, shape[-1]), (outputs,))]
    slopes = torch.randn(*shape[:-1], outputs)

    def outcome(linear):
        result = linear(*tensors).mul_(2)
        return [result, *torch.autograd.grad(result, tensors, slopes)]

    pairs = zip(outcome(cpu_kernels.linear), outcome(torch.nn.functional.linear), strict=True)
    return max(error([ours], [expected]) for ours, expected in pairs)


def attention(mask):
    """In bfloat16 beside float64. All scores are near 500, as a bias of keys and queries can make them."""
    inputs = [torch.randn(1, heads, 40, 32).bfloat16() for heads in (6, 2, 2)]
    for each in inputs[:2]:
        each[..., 0] = 50
    slopes = torch.randn(1, 6, 40, 32)

    def outcome(attend, dtype):
        query, key, value = (each.to(dtype).clone().requires_grad_() for each in inputs)
        output = attend(query, key, value, None if mask is None else mask.to(dtype), 0.2)
        for_query, for_key, for_value = torch.autograd.grad(output, [query, key, value], slopes.to(dtype))
        return [output, for_query[..., 1:], for_key[..., 1:], for_value]

    def fused(query, key, value, mask, scale):
        options = {"is_causal": mask is None, "scale": scale, "enable_gqa": True}
        return scaled_dot_product_attention(query, key, value, mask, **options)

    return error(outcome(cpu_kernels.attend_by_products, torch.bfloat16), outcome(fused, torch.float64))


def token_measures():
    logits, targets, weights = torch.randn(7, 50).requires_grad_(), torch.randint(50, (7,)), torch.randn(2, 7)
    distribution = (logits / 0.7).log_softmax(dim=-1)
    expected = distribution[range(7), targets], -(distribution.exp() * distribution).sum(dim=-1)
    ours = TokenMeasures.apply(logits, targets, 0.7, True)
    return error(*([*each, *torch.autograd.grad(each, logits, tuple(weights))] for each in (ours, expected)))


torch.set_num_threads(1)
torch.manual_seed(0)
FAMILIES = ["qwen2", "gpt2"]
SHAPES = [((2, 30, 200), 100), ((1, 1024), 1024), ((1024,), 1024), ((1024, 1), 1024), ((1024, 1024), 1)]
results = {
    "hasOnednn": cpu_kernels.HAS_ONEDNN,
    "gradients": [gradients(family) for family in FAMILIES],
    "float32": [sampling(family, torch.float32) for family in FAMILIES],
    "bfloat16": sampling("qwen2", torch.bfloat16),
    "products": [product(*each) for each in SHAPES],
    "attention": [attention(None), attention(torch.full((40, 40), -torch.inf).triu(7))],
    "tokenMeasures": token_measures(),
}
print("\n" + json.dumps(results))
