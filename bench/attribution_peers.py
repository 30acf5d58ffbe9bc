"""The Python side of the attribution benchmarks, and of the tests' reference values."""
import json
import re
import resource
import subprocess
import sys
import time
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


def adafactor_reference(folder, texts):
    """Each text's cosine to the first, from whole gradients that Bergson's own code normalizes and projects."""
    import torch
    from bergson.collector.collector import create_projection_matrix
    from bergson.gradients import AdamNormalizer
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), PreTrainedTokenizerFast.from_pretrained(folder)
    layers = {name: layer for name, layer in model.base_model.named_modules() if isinstance(layer, torch.nn.Linear)}
    gradients = []
    for text in texts:
        ids = tokenizer(text, return_tensors="pt").input_ids
        gradients.append(torch.autograd.grad(model(ids, labels=ids).loss, [layer.weight for layer in layers.values()]))
    parts = []
    for name, each in zip(layers, zip(*gradients)):
        each = torch.stack(each)
        normalizer = AdamNormalizer(each.square().mean(0)).to_adafactor()
        left, right = (
            create_projection_matrix(f"{name}/{side}", 16, size, torch.float32, torch.device("cpu"), "rademacher")
            for side, size in zip(["left", "right"], each.shape[1:])
        )
        parts.append((left @ normalizer.normalize_weight(each) @ right.T).flatten(1))
    features = torch.nn.functional.normalize(torch.cat(parts, 1))
    return rounded((features @ features[0]).tolist())


def bergson_reference(folder):
    """Bergson's scores of the documents under the tiny Llama, by its own commands."""
    import numpy
    from datasets import load_from_disk

    def bergson(*operands):
        shared = "--model models/llama --projection_dim 8 --token_batch_size 256 --loss_reduction mean"
        subprocess.run([sys.executable, "-m", "bergson", *operands, *shared.split()], cwd=folder, check=True)

    def scores(run):
        info = json.loads((folder / run / "info.json").read_text())
        rows = numpy.fromfile(folder / run / "scores.bin", numpy.dtype(info["dtype"]))
        return numpy.stack([rows[f"score_{column}"] for column in range(info["num_scores"])], 1)

    found = {}
    chat = ["--prompt_column", "prompt", "--completion_column", "completion"]
    unit = ["--unit_normalize"]
    cases = [("plain", "plain", [], unit), ("chat", "chat", chat, unit), ("dot", "plain", [], [])]
    for name, dataset, columns, norm in [*cases, ("row_norm", "plain", [], [*unit, "--projection_scale", "row_norm"])]:
        bergson("build", name, "--dataset", f"{dataset}.jsonl", *columns, *norm)
        bergson("score", f"{name}-scores", "--dataset", "documents.jsonl", "--query_path", name, *norm)
        found[name] = rounded(scores(f"{name}-scores").mean(1))
    found["single"] = [rounded(column) for column in scores("plain-scores").T]
    sides = "--data.dataset documents.jsonl --query.dataset plain.jsonl --target_downweight_components 20"
    bergson("trackstar", "trackstar", *sides.split(), "--unit_normalize")
    found["trackstar"] = rounded(scores("trackstar/scores").mean(1))
    data = load_from_disk(str(folder / "plain-scores/data.hf"))
    return {**found, "length": list(data["length"]), "loss": rounded(data["loss"])}


def references(folder, out):
    folder, out = Path(folder), Path(out)
    out.mkdir(exist_ok=True)
    texts = json.loads((folder / "texts.json").read_text())
    found = {model.name: transformers_reference(model, texts) for model in sorted((folder / "models").iterdir())}
    (out / "transformers.json").write_text(json.dumps(found) + "\n")
    documents = [json.loads(line)["text"] for line in open(folder / "documents.jsonl", encoding="utf-8")]
    adafactor = adafactor_reference(folder / "models/llama", documents)
    (out / "bergson.json").write_text(json.dumps({**bergson_reference(folder), "adafactor": adafactor}) + "\n")


def measure(*command):
    """Runs a command, and prints its seconds and its peak memory."""
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=sys.stderr)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(json.dumps({"seconds": time.perf_counter() - began, "bytes": peak}))


def bm25(documents, queries):
    """For each query, each document's BM25 score."""
    from rank_bm25 import BM25Okapi

    def words(path):
        return [re.findall(r"\w+", json.loads(line)["text"].lower()) for line in open(path, encoding="utf-8")]

    index = BM25Okapi(words(documents))
    print(json.dumps([index.get_scores(query).tolist() for query in words(queries)]))


def padding(lengths, budget):
    """The share of Bergson's batches that is padding."""
    from bergson.data import allocate_batches

    lengths = json.loads(lengths)
    padded = sum(len(batch) * max(lengths[row] for row in batch) for batch in allocate_batches(lengths, int(budget)))
    print(1 - sum(lengths) / padded)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
