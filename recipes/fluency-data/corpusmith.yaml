# yaml-language-server: $schema=corpusmith.schema.json
#
# Pairs of a fluent text and a damaged copy, to train a quality scorer on. See docs/fluency.md.
# It runs as it is, on a small sample, and needs no model. config_llm.yaml adds edits by a language model.
seed: 0
steps:
  raw:
    uses: read
    languages: [en]
    sources: [{ name: prose, path: data/originals.jsonl, license: MIT }]
  documents: # here an id such as "tides#2" is a passage of the page "tides"
    uses: sql
    query: SELECT *, split_part(coalesce(upstream_id, id), '#', 1) AS page FROM raw
  single: { uses: perturb, from: documents, method: trad_single } # for another language, add unimorph: FILE
  sampled: { uses: perturb, from: documents, method: trad_sampled }
  parts:
    uses: split
    from: documents
    dev: 0.1
    test: 0.1
    keep_together: page
    require: [single, sampled]
    balance: [length, edits]
  pairs: { uses: compose, from: [parts, single, sampled], pairs: original_only } # or rows: pairwise, for flat rows
  release: { uses: export, format: dataset_dict, to: release }
  repository: { uses: export, from: pairs, format: repository, to: release-repository }
