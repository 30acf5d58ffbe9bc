# yaml-language-server: $schema=corpusmith.schema.json
#
# From documents to a release of questions and answers that are fluent, unseen by your benchmark, and useful for your task.
# It runs as it is on a CPU, with no key. It needs node-llama-cpp, and fetches 4 GB of models once. See docs/full-loop.md.
# Afterwards: corpusmith view, or corpusmith trace ID with an id from release/train.lineage.
seed: 0
steps:
  # Curate
  pages:
    uses: read
    languages: [en]
    sources: [{ name: pages, path: data/pages, license: MIT }] # text, Markdown, HTML, PDF, DOCX
  cleaned: { uses: normalize }
  english: { uses: language }
  filtered: { uses: filter }
  distinct: { uses: near-dedup }
  passages: { uses: chunk, characters: 350 }
  prose: { uses: select, where: "regexp_full_match(text, '\\s*[A-Z][^|#]{150,}[.!?]\\s*')" } # whole sentences only
  parts: { uses: split, dev: 0.1, test: 0 } # a page stays in one split, with all that is made from it

  # Train a fluency scorer on damaged copies
  clumsy: { uses: perturb, copies: 2 }
  pairs: { uses: compose, from: [parts, clumsy], pairs: original_only, sample: 300 }
  scorer: # the recipe fluency-scorer makes a far better one
    uses: train
    model: distilbert/distilroberta-base
    pooling: mean
    frozen_layers: 2
    batch_size: 8
    learning_rate: 5e-5
    epochs: 3
    max_updates: 30

  # Generate, validate and decontaminate
  chosen: { uses: select, from: parts, top: 24 } # lift this limit for a real run
  asked:
    uses: generate
    model: { api: local, name: HuggingFaceTB/SmolLM2-1.7B-Instruct, max_tokens: 300, temperature: 0.7 }
    template: |
      Text:
      {{ text }}

      Write two questions that the text answers. Each must make sense without the text. Give each answer as a full sentence.
      Reply in JSON: {"items": [{"question": "...", "answer": "..."}]}
    schema:
      type: array
      minItems: 2
      maxItems: 2
      items:
        properties: { question: { type: string }, answer: { type: string } }
        required: [question, answer]
  checked: { uses: validate, filters: [len(question) > 15, len(answer) > 15, answer != question] }
  benchmark: { uses: read, sources: [data/benchmark.jsonl] } # what the model will be tested on
  unseen: { uses: decontaminate, from: checked, against: benchmark, columns: [question, answer] }

  # Score, select and release
  fluency: { uses: score, method: scorer, model: scorer, column: answer }
  targets: { uses: read, sources: [data/targets.jsonl] } # examples of what the model should learn
  influence:
    uses: attribute
    from: fluency
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    columns: { prompt: question, completion: answer }
    queries: { target: { from: targets, prompt: question, completion: answer } }
    per_query: 3
    summarize_by: source_file
    to: release-influence
  fluent: { uses: select, by: score_fluency, fraction: 0.8 }
  useful: { uses: select, by: score_target, fraction: 0.75 }
  release: { uses: export, layout: openai_chat }
