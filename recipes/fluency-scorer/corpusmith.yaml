# yaml-language-server: $schema=corpusmith.schema.json
#
# Trains a fluency scorer with no human labels. See docs/scorers.md.
# It runs as it is, on a small sample. A useful scorer needs about 1 MB of well-written prose.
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
  passages: { uses: chunk, characters: 350 }
  sentences: { uses: select, where: "regexp_full_match(text, '\\s*[A-Z].{60,}[.!?]\\s*')" }
  chosen: { uses: select, top: 640 }
  parts: { uses: split, dev: 0.02, test: 0, keep_together: page }
  one: # each of these adds an edit to the step above
    uses: perturb
    operations: &all
      - repetition
      - deletion
      - shuffle
      - agreement
      - inflection
      - misspelling
      - punctuation
      - function_word
      - word_choice
  two: { uses: perturb, operations: [word_choice, function_word, misspelling, deletion] }
  three: { uses: perturb, operations: *all }
  texts: { uses: compose, from: [parts, one, three], rows: binary }
  graded: # unlike pairs, a grade for edits per character also says how texts of different sources compare
    uses: sql
    query: SELECT *, -sqrt(100 * coalesce(layer, 0) / length(text)) AS grade FROM texts
  scorer:
    uses: train
    model: distilbert/distilroberta-base
    objective: regression
    label: grade
    pooling: mean
    frozen_layers: 1
    batch_size: 14
    learning_rate: 5e-5
    warmup: 0.1
    epochs: 1
    validate_every: 45
    to: release
  checked:
    uses: evaluate
    model: scorer
    sets: [data/pairs.csv] # eight model-labelled pairs. Put in rated sets, such as [jfleg/dev, cohesentia/TrainData.json]
    # checkpoints: all # picks a checkpoint by the external-dev sets
