# yaml-language-server: $schema=corpusmith.schema.json
#
# Trains a fluency scorer with no human labels. See docs/scorers.md.
# It runs as it is, on a small sample. A useful scorer needs about 2 MB of well-written prose, and 20 minutes on two cores.
# Afterwards: echo "She walk home." | corpusmith score checked
seed: 0
steps:
  raw:
    uses: read
    languages: [en]
    sources: [{ name: prose, path: data/originals.jsonl, license: MIT }]
  documents: # here an id such as "tides#2" is a passage of the page "tides"
    uses: sql
    query: SELECT *, split_part(coalesce(upstream_id, id), '#', 1) AS page FROM raw
  passages: { uses: chunk, characters: 200 } # in a short text, one edit teaches the most for its cost
  sentences: { uses: select, where: "regexp_full_match(text, '\\s*[A-Z].{40,}[.!?]\\s*')" }
  some: { uses: select, top: 4000 }
  parts: { uses: split, dev: 0.02, test: 0, keep_together: page }
  clumsy:
    uses: perturb
    copies: 4
    operations:
      [repetition, deletion, shuffle, agreement, inflection, misspelling, punctuation, function_word, word_choice]
  pairs: { uses: compose, from: [parts, clumsy], pairs: original_only }
  scorer:
    uses: train
    model: distilbert/distilroberta-base
    pooling: mean
    frozen_layers: 1
    batch_size: 16
    learning_rate: 5e-5
    warmup: 0.1
    epochs: 1
    max_updates: 400
    validate_every: 100
    to: release
  checked:
    uses: evaluate
    model: scorer
    sets: [data/pairs.csv] # eight model-labelled pairs. Put in rated sets, such as [jfleg/dev, cohesentia/TrainData.json]
    # checkpoints: all # picks a checkpoint by the external-dev sets
