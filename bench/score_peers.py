"""The Python side of bench/score-speed.ts, and of the tests' reference values for scoring."""

import json
import os
import sys
from pathlib import Path

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
DEVICE, PRECISION = sys.argv[3:] or ["cpu", "fp32"]
DTYPE = {"fp32": "float32", "bf16": "bfloat16"}[PRECISION]
# A GPU needs larger batches to be busy.
BATCH_FACTOR = 1 if DEVICE == "cpu" else 8


def by_length(texts, size):
    """Batches of texts of about one length, so that little is padding."""
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    return [order[start : start + size] for start in range(0, len(order), size)]


def batched(texts, size, score):
    import torch

    scores = {}
    with torch.inference_mode():
        for batch in by_length(texts, size * BATCH_FACTOR):
            scores.update(zip(batch, score([texts[index] for index in batch]).tolist()))
    return [scores[index] for index in range(len(texts))]


def perplexity(name, texts, _references):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPE).to(DEVICE), AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.eos_token

    def score(batch):
        given = tokenizer(batch, padding=True, padding_side="right", return_tensors="pt").to(DEVICE)
        logits, mask = model(**given, use_cache=False).logits[:, :-1], given.attention_mask[:, 1:]
        losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), given.input_ids[:, 1:].flatten(), reduction="none")
        return -(losses.view(mask.shape) * mask).sum(1) / mask.sum(1)

    return batched(texts, 4, score)


def classifier(name, texts, _references):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(name, dtype=DTYPE).to(DEVICE), AutoTokenizer.from_pretrained(name)
    encode = lambda batch: tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(DEVICE)
    return batched(texts, 8, lambda batch: model(**encode(batch)).logits.float().softmax(1)[:, 1])


def embedding(name, texts, references):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, device=DEVICE, model_kwargs={"dtype": DTYPE})
    distinct = list({*texts, *references})
    vectors = dict(zip(distinct, model.encode(distinct, batch_size=32 * BATCH_FACTOR, normalize_embeddings=True)))
    return [float(vectors[text] @ vectors[reference]) for text, reference in zip(texts, references)]


def bertscore(name, texts, references):
    import torch
    from bert_score import score

    layers = {"FacebookAI/roberta-base": 10}.get(name, 5)
    with torch.autocast(DEVICE, torch.bfloat16, enabled=PRECISION == "bf16"):
        return score(texts, references, model_type=name, num_layers=layers, batch_size=8 * BATCH_FACTOR)[2].tolist()


def chrf(_name, texts, references):
    from sacrebleu import CHRF

    metric = CHRF()
    return [metric.sentence_score(text, [reference]).score for text, reference in zip(texts, references)]


def references(folder):
    """For each tiny classifier: its outputs and its mean hidden state's cosines with the first text's."""
    import torch
    from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerFast

    found = {}
    for path in sorted(Path(folder, "models").iterdir()):
        model, loading = AutoModelForSequenceClassification.from_pretrained(path, output_loading_info=True)
        assert not any(loading.values()), loading
        tokenizer = PreTrainedTokenizerFast.from_pretrained(path)
        texts = json.loads(Path(folder, "texts.json").read_text())
        results = [model(tokenizer(text, return_tensors="pt").input_ids, output_hidden_states=True) for text in texts]
        states = [torch.nn.functional.normalize(result.hidden_states[-1][0], dim=1) for result in results]
        means = [result.hidden_states[-1][0].mean(0) for result in results]
        # The tiny tokenizer puts one special token first.
        sides = [((each @ states[0].T).amax(1)[1:].mean(), (each @ states[0].T).amax(0)[1:].mean()) for each in states]
        found[path.name] = {
            "logits": [result.logits[0].tolist() for result in results],
            "cosines": [torch.cosine_similarity(mean, means[0], dim=0).item() for mean in means],
            "bertscores": [(2 * p * r / (p + r)).item() for p, r in sides],
        }
    return found


if __name__ == "__main__":
    if sys.argv[1] == "references":
        print(json.dumps(json.loads(json.dumps(references(sys.argv[2])), parse_float=lambda text: round(float(text), 6))))
    else:
        rows = [json.loads(line) for line in open("rows.jsonl")]
        scores = globals()[sys.argv[1]](sys.argv[2], [row["text"] for row in rows], [row["original"] for row in rows])
        Path("scores.json").write_text(json.dumps(scores))
