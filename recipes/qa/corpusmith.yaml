# yaml-language-server: $schema=corpusmith.schema.json
#
# Questions and answers from documents, as chats to train on. See docs/synthetic.md.
# It runs as it is, on a small sample and a small model. Look before you pay: corpusmith run --dry-run
steps:
  raw:
    uses: read
    sources: [{ name: notes, path: data, license: MIT }] # text, Markdown, HTML, PDF, DOCX
  chunks: { uses: chunk, characters: 400 } # a large model can take 10000 or more
  varied:
    uses: sample
    variables: { reader: personas.yaml }
  asked:
    uses: generate
    model: &model
      api: local # needs node-llama-cpp; the model is 3.4 GB, and is fetched once
      name: HuggingFaceTB/SmolLM2-1.7B-Instruct
      # api: openai, with name and base_url, for vLLM, llama.cpp or Ollama
      # api: anthropic, gemini or vertex, with name and "mode: batch" for half price
      max_tokens: 400
      temperature: 0.7
    prompt: prompts/ask.jinja
    schema: # or patterns: see extract in docs/steps.md
      type: array
      minItems: 1
      maxItems: 2
      items:
        properties: { question: { type: string }, answer: { type: string } }
        required: [question, answer]
  checked:
    uses: validate
    filters: [len(question) > 15, answer != null, answer != question]
  # final: { uses: split, dev: 0.05, test: 0.05 } # a document's questions stay together
  release: { uses: export, layout: openai_chat } # or sharegpt, alpaca, prompt_completion
