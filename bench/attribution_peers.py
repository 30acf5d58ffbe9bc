"""The Python side of the attribution benchmarks, and of the tests' reference values."""
import json
import sys
import zlib
from pathlib import Path


def noise(name, count):
    """The same numbers as `noise` in test/tiny-models.ts."""
    state, values = zlib.crc32(name.encode()), []
    for _ in range(count):
        state = (state * 1664525 + 1013904223) % 2**32
        values.append(state / 2**31 - 1)
    return values


def rounded(values):
    return [float(f"{value:.7g}") for value in values]


def transformers_reference(folder, texts):
    """Each text's summed loss, and the gradient of their total along a fixed direction for each weight."""
    import torch
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    model, loading = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(loading.values()), loading
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    losses = []
    for text in texts:
        ids = tokenizer(text, return_tensors="pt").input_ids
        loss = model(ids, labels=ids).loss * (ids.shape[1] - 1)
        loss.backward()
        losses.append(loss.item())
    weights = sorted(model.named_parameters())
    slopes = [float(weight.grad.flatten() @ torch.tensor(noise(f"along {name}", weight.numel()))) for name, weight in weights]
    return {"losses": rounded(losses), "slopes": rounded(slopes)}


def references(folder, out):
    folder, out = Path(folder), Path(out)
    out.mkdir(exist_ok=True)
    texts = json.loads((folder / "texts.json").read_text())
    found = {model.name: transformers_reference(model, texts) for model in sorted((folder / "models").iterdir())}
    (out / "transformers.json").write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
