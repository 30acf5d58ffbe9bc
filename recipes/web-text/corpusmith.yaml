# yaml-language-server: $schema=corpusmith.schema.json
#
# Web pages and documents, from a folder to a clean, decontaminated release. See docs/web-text.md.
# It runs as it is, on a small sample. Put in your own language, sources and benchmarks.
seed: 0
steps:
  benchmark: # what the model will be tested on
    uses: read
    sources: [data/benchmark.jsonl] # or { path: "hf://datasets/openai/gsm8k", config: main, split: test }
  raw:
    uses: read
    languages: [en]
    sources:
      - { name: pages, path: data/pages, license: MIT } # text, Markdown, HTML, PDF, DOCX, JSON
      # - { name: crawl, path: "s3://bucket/crawl/*.jsonl.zst" }
  cleaned: { uses: normalize, mask: true } # masks e-mail addresses, phone numbers and IP addresses
  merged: { uses: dedup }
  lid: { uses: language }
  filtered: { uses: filter, rule_sets: [gopher, fineweb] } # c4 also removes lines
  grouped: { uses: near-dedup }
  unseen: { uses: decontaminate, against: [benchmark] }
  chunks: { uses: chunk, characters: 300 } # or tokens: 1024, tokenizer: openai-community/gpt2
  final: { uses: split, dev: 0, test: 2 } # a document's chunks stay together
  release: { uses: export, format: parquet, to: release }
