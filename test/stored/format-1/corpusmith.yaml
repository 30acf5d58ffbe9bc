# Its work folder was written in format version 1, by a run that max_cost cut short. Never write it again.
work_dir: work
steps:
  notes: { uses: read, sources: [{ path: notes.jsonl, license: MIT }] }
  clean: { uses: normalize }
  once: { uses: dedup }
  parts: { uses: chunk, characters: 13 }
  asked:
    uses: generate
    template: "{{ text | trim }}"
    max_cost: 2.5
    model:
      api: openai
      name: stored
      base_url: http://127.0.0.1:9/v1
      max_tokens: 10
      concurrency: 1
      price: { input: 0, output: 100000 }
