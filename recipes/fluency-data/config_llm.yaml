# yaml-language-server: $schema=corpusmith.schema.json
#
# All four methods, two of them by a language model. Look before you pay: corpusmith run -c config_llm.yaml --dry-run
seed: 0
steps:
  raw:
    uses: read
    languages: [en]
    sources: [{ name: prose, path: data/originals.jsonl, license: MIT }]
  documents:
    uses: sql
    query: SELECT *, split_part(coalesce(upstream_id, id), '#', 1) AS page FROM raw
  trad_single: { uses: perturb, from: documents, method: trad_single }
  trad_sampled: { uses: perturb, from: documents, method: trad_sampled }
  llm_single:
    uses: perturb
    from: documents
    method: llm_single
    # pilot: true # first try each operation at each severity, and read the results
    model: &model
      api: local # needs node-llama-cpp; the model is 3.4 GB, and is fetched once
      name: HuggingFaceTB/SmolLM2-1.7B-Instruct
      # Good edits take a far larger one. api: openai, with name and base_url, serves vLLM, llama.cpp or Ollama.
      # For a reasoning model, add thinking_budget
      temperature: 0.7
      top_p: 0.95
      top_k: 20
  llm_sampled: { uses: perturb, from: documents, method: llm_sampled, model: *model }
  parts:
    uses: split
    from: documents
    dev: 0.1
    test: 0.1
    keep_together: page
    require: [trad_single, trad_sampled, llm_single, llm_sampled] # corpusmith run --retry-failed fills the gaps
    balance: [length, edits]
  pairs:
    uses: compose
    from: [parts, trad_single, trad_sampled, llm_single, llm_sampled]
    pairs: original_only
  release: { uses: export, format: dataset_dict, to: release-llm }
  repository: { uses: export, from: pairs, format: repository, to: release-llm-repository }
