# yaml-language-server: $schema=corpusmith.schema.json
#
# Ranks documents by how much training on them would help a model on your queries. See docs/attribution.md.
# It runs as it is on a CPU, and downloads a model of 270 MB once. The rankings go to release/.
# A positive score marks a proponent: training on the document would lower the queries' loss. A negative one would raise it.
seed: 0
steps:
  math_queries:
    uses: read
    sources: [data/math.jsonl] # or { path: "hf://datasets/openai/gsm8k", config: main, split: test }
  kitchen_queries:
    uses: read
    sources: [data/kitchen.jsonl]
  documents:
    uses: read
    sources:
      - { name: notes, path: data/documents.jsonl, license: MIT }
  influence:
    uses: attribute
    from: documents
    model: HuggingFaceTB/SmolLM2-135M-Instruct # a name on the Hugging Face Hub, or a folder
    queries: # each adds a column score_<name>
      math: { from: math_queries, prompt: question, completion: answer } # a chat, of which the answer is predicted
      kitchen: kitchen_queries # plain text
    method: cosine # or trackstar, which needs a few hundred documents to learn from
    index: true # keeps 215 kB a document, so that new queries need no second pass
    top_k: 5
    per_query: 3
    summarize_by: topic
    to: release
