"""The Python side of the training benchmarks. Each command runs in a folder with a job.json, and prints JSON."""

import json
import math
import os
import sys
import time
from pathlib import Path

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")

import torch
import torch.nn.functional as F
import transformers

job = json.loads(Path("job.json").read_text())
rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]


def tunable_backbone(settings, start):
    backbone = transformers.AutoModel.from_pretrained(job["model"], dtype=torch.float32).eval()
    if settings["tune"] == "lora":
        import peft

        config = peft.LoraConfig(r=settings["lora_rank"], lora_alpha=settings["lora_alpha"], target_modules="all-linear")
        backbone = peft.inject_adapter_in_model(config, backbone)
    frozen = tuple(f"encoder.layer.{layer}." for layer in range(settings["frozen_layers"]))
    for name, weight in backbone.named_parameters():
        if "lora_A" in name and "pooler" not in name:
            weight.data.copy_(start[name.replace(".default", "")])
        if settings["tune"] == "head" or (frozen and name.startswith(("embeddings.", *frozen))):
            weight.requires_grad = False
    return backbone


def loss_of(settings, score, batch):
    column = lambda name: torch.tensor([float(row[name]) for row in batch])
    scores = lambda name: torch.cat([score(row[name]) for row in batch])
    if settings["objective"] == "binary":
        return F.binary_cross_entropy_with_logits(scores("text"), column("label"))
    if settings["objective"] == "regression":
        grades = [row["grade"] for row in rows]
        targets = (column("grade") - min(grades)) / (max(grades) - min(grades))
        huber = lambda *pair: F.huber_loss(*pair, delta=settings["delta"])
        return {"mse": F.mse_loss, "mae": F.l1_loss}.get(settings.get("loss"), huber)(scores("text"), targets)
    better, worse = scores("chosen"), scores("rejected")
    if settings.get("loss") == "hinge":
        return F.margin_ranking_loss(better, worse, torch.ones(len(batch)), margin=settings["margin"])
    weights = column("weight") if settings.get("loss") == "gap_weighted" else 1
    return (weights * F.softplus(-settings["scale"] * (better - worse))).mean()


def follow():
    """Trains in plain PyTorch from corpusmith's random start. Also loads the folder that corpusmith trained."""
    from safetensors.torch import load_file

    settings, start = job["settings"], load_file(job["start"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    backbone = tunable_backbone(settings, start)
    head = torch.nn.Linear(start["head.weight"].shape[1], 1, bias="head.bias" in start)
    head.load_state_dict({name: start[f"head.{name}"] for name in head.state_dict()})

    def score(text):
        hidden = backbone(input_ids=tokenizer(text, return_tensors="pt").input_ids).last_hidden_state[0]
        return head({"cls": hidden[0], "last": hidden[-1], "mean": hidden.mean(0)}[job["pooling"]])

    weights = [weight for weight in [*backbone.parameters(), *head.parameters()] if weight.requires_grad]
    decays = lambda weight: weight.ndim > 1 and weight is not backbone.get_input_embeddings().weight
    groups = [
        {"params": [weight for weight in weights if decays(weight)], "weight_decay": settings["weight_decay"]},
        {"params": [weight for weight in weights if not decays(weight)], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=settings["learning_rate"])
    size = settings["batch_size"]
    batches = [rows[first : first + size] for first in range(0, len(rows), size)] * settings["epochs"]
    schedule = transformers.get_scheduler(settings["decay"], optimizer, math.ceil(settings["warmup"] * len(batches)), len(batches))
    losses = []
    for batch in batches:
        loss = loss_of(settings, score, batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, settings["clip"] or math.inf)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())

    task = "Token" if job["pooling"] == "mean" else "Sequence"
    saved, report = getattr(transformers, f"AutoModelFor{task}Classification").from_pretrained(job["trained"], output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"], report
    assert [type(saved).__name__] == saved.config.architectures
    saved_tokenizer = transformers.AutoTokenizer.from_pretrained(job["trained"])
    load = lambda text: saved(input_ids=saved_tokenizer(text, return_tensors="pt").input_ids).logits.mean()
    read = lambda output: (output.sigmoid() if settings["objective"] == "binary" else output).item()
    return {"losses": losses, **{key: [read(run(text)) for text in job["texts"]] for key, run in [("scores", score), ("loaded", load)]}}


def trainer():
    """A reward model under the Hugging Face Trainer: both texts of each pair in one padded batch."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(job["model"])
    # corpusmith has no dropout on attention, so the Trainer is spared it too.
    model = transformers.AutoModelForSequenceClassification.from_pretrained(job["model"], num_labels=1, attention_dropout=0.0, dtype=torch.float32)
    model.config.pad_token_id = tokenizer.pad_token_id
    encode = lambda text: tokenizer(text, truncation=True, max_length=job["max_tokens"]).input_ids
    pairs = [{"input_ids": encode(row["chosen"]), "rejected_ids": encode(row["rejected"])} for row in rows]
    ends = []

    class PairTrainer(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            better, worse = model(**inputs).logits.chunk(2)
            return F.softplus(-5 * (better - worse)).mean()

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            if job["device"] == "cuda":
                torch.cuda.synchronize()
            ends.append(time.perf_counter())

        on_train_begin = on_step_end

    def collate(batch):
        return tokenizer.pad({"input_ids": [pair[side] for side in ("input_ids", "rejected_ids") for pair in batch]}, return_tensors="pt")

    arguments = transformers.TrainingArguments(
        "trained",
        per_device_train_batch_size=job["batch_size"],
        num_train_epochs=1,
        remove_unused_columns=False,
        report_to=[],
        bf16=job["precision"] == "bf16",
        disable_tqdm=True,
        **({"train_sampling_strategy": "group_by_length"} if job["grouped"] else {}),
    )
    PairTrainer(model, arguments, collate, pairs, callbacks=[Clock()]).train()
    return {"seconds": ends[-1] - ends[0]}


print(json.dumps({"follow": follow, "trainer": trainer}[sys.argv[1]]()))
