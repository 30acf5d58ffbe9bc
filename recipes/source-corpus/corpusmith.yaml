# yaml-language-server: $schema=corpusmith.schema.json
#
# Chooses well-written documents from a labelled crawl, as the originals for the recipe fluency-data.
# The cheap checks come first, so that the model reads only a tenth of what passes them.
seed: 0
steps:
  raw:
    uses: read
    languages: [en]
    sources: [{ name: crawl, path: data/crawl.jsonl, license: MIT }]
  sized: { uses: select, by: length(text), min: 200, max: 20000 }
  labelled: # columns from a document annotator, such as Propella
    uses: select
    where: >-
      content_ratio = 'complete_content' AND content_integrity = 'complete'
      AND content_quality IN ('excellent', 'high')
  tenth: { uses: select, fraction: 0.1 } # a seeded sample
  checked:
    uses: judge
    model:
      api: local # needs node-llama-cpp; the model is 3.4 GB, and is fetched once
      name: HuggingFaceTB/SmolLM2-1.7B-Instruct
      # api: openai, with name and base_url, for vLLM, llama.cpp or Ollama
      temperature: 0
      max_tokens: 300
    rubric: >-
      It passes (1) if a substantial part of it is connected prose that is well written for its genre, be that news,
      a story, a manual or a forum post. It fails (0) if it is mostly lists, menus, advertising, or broken or clumsy language.
    scale: [0, 1]
    min_score: 1
  release: { uses: export, format: jsonl, to: release }
