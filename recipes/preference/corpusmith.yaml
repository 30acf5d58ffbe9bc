# yaml-language-server: $schema=corpusmith.schema.json
#
# Preference pairs for DPO. Each question is answered with its source and without, and a judge sees both answers in
# both orders. See docs/synthetic.md.
steps:
  raw:
    uses: read
    sources: [{ name: notes, path: data, license: MIT }] # text, Markdown, HTML, PDF, DOCX
  chunks: { uses: chunk, characters: 400 } # a large model can take 10000 or more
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
    schema: { properties: { question: { type: string } }, required: [question] }
  informed:
    uses: generate
    model: *model
    template: "{{ text }}\n\nUsing that text, answer in one or two sentences: {{ question }}"
    output: informed_answer
  unaided:
    uses: generate
    model: *model # or the model that you will train
    template: "Answer in one or two sentences: {{ question }}"
    output: unaided_answer
  judged:
    uses: judge
    model: *model # a small judge is often swayed by the order, and those rows are rejected
    template: "{{ text }}\n\nQuestion: {{ question }}"
    compare: [informed_answer, unaided_answer]
    rubric: The better answer agrees with the text, and adds nothing that the text does not say.
  release: { uses: export, layout: dpo }
