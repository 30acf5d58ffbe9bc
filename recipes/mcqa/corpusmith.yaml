# yaml-language-server: $schema=corpusmith.schema.json
#
# Multiple-choice questions with worked answers. One round writes a question. The next solves it without seeing the
# answer, and only rows on which the two agree are kept. See docs/synthetic.md.
steps:
  raw:
    uses: read
    sources: [{ name: notes, path: data, license: MIT }] # text, Markdown, HTML, PDF, DOCX
  chunks: { uses: chunk, characters: 400 } # a large model can take 10000 or more
  written:
    uses: generate
    model: &model
      api: local # needs node-llama-cpp; the model is 3.4 GB, and is fetched once
      name: HuggingFaceTB/SmolLM2-1.7B-Instruct
      # api: openai, with name and base_url, for vLLM, llama.cpp or Ollama
      # api: anthropic, gemini or vertex, with name and "mode: batch" for half price
      max_tokens: 400
      temperature: 0.7
    prompt: prompts/write.jinja
    schema:
      properties:
        question: { type: string }
        correct: { type: string }
        wrong: { type: array, items: { type: string }, minItems: 3, maxItems: 3 }
      required: [question, correct, wrong]
  placed: # left to itself, a model favours one letter
    uses: sample
    variables: { answer: [A, B, C, D] }
  lettered: { uses: map, module: options.ts }
  solved:
    uses: generate
    model: *model # for a reasoning model, add thinking_budget: its thinking is kept as "reasoning"
    prompt: prompts/solve.jinja
    schema:
      properties: { thinking: { type: string }, model_answer: { enum: [A, B, C, D] } }
      required: [thinking, model_answer]
  checked:
    uses: validate
    compare_fields: { predicted: model_answer, ground_truth: answer }
    filters: [thinking != null]
  release:
    uses: export
    layout: openai_chat
    fields: { prompt: "{{ question }}\n{{ options }}", reasoning: thinking, completion: answer }
