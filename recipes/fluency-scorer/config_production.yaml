# yaml-language-server: $schema=corpusmith.schema.json
#
# A large scorer on four GPUs: corpusmith run -c config_production.yaml --on slurm
# It has not been run on a GPU. docs/scorers.md and docs/slurm.md give what it should need.
seed: 0
steps:
  raw:
    uses: read
    languages: [en]
    sources: [{ name: prose, path: data/originals.jsonl, license: MIT }] # about 130,000 documents give 390,000 pairs
  parts: { uses: split, dev: 0.04, test: 0.04 }
  clumsy: { uses: perturb, copies: 3, operations: [repetition, deletion, shuffle] }
  pairs: { uses: compose, from: [parts, clumsy], pairs: original_only }
  scorer:
    uses: train
    model: Qwen/Qwen3-Embedding-0.6B
    max_tokens: 32768
    device: ["cuda:0", "cuda:1", "cuda:2", "cuda:3"]
    precision: bf16
    batch_size: 128
    learning_rate: 1e-5
    epochs: 3
    validate_every: 39
    checkpoint_every: 195
    patience: 3
    keep_checkpoints: 50
    to: release-production
    resources: { gpus: 4, cpus: 8, memory: 64G, time: "2-00" }
  # picked: { uses: evaluate, model: scorer, checkpoints: all, sets: [ellipse/train.csv, jfleg/dev, cohesentia/TrainData.json] }
