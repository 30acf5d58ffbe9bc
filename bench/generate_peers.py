"""The peers of bench/generate-speed.ts. Each asks one question for each row, extracts a tag and saves the result."""

import json
import os
import re
import sys
from importlib.util import find_spec

peer, base_url, at_once = sys.argv[1], sys.argv[2], int(sys.argv[3])
os.environ.update(
    TELEMETRY_ENABLED="false",
    CURATOR_VIEWER="0",
    CURATOR_DISABLE_RICH_DISPLAY="1",
    CURATOR_CACHE_DIR="cache",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_DATASETS_CACHE="cache",
    OPENAI_API_KEY="dummy",
)
MODEL = "gpt-4o-mini"
QUESTION = re.compile("<Q>(.*?)</Q>", re.DOTALL)


def prompt_for(row):
    return f"Write a question about: {row['text']}"


def with_curator(rows):
    # It would download its tokenizer, of which litellm has a copy.
    litellm = os.path.dirname(find_spec("litellm").origin)
    os.environ["TIKTOKEN_CACHE_DIR"] = os.path.join(litellm, "litellm_core_utils", "tokenizers")
    from bespokelabs import curator

    class Asker(curator.LLM):
        def prompt(self, row):
            return prompt_for(row)

        def parse(self, row, response):
            return {**row, "question": QUESTION.search(response).group(1)}

    limits = {"max_requests_per_minute": 10**9, "max_tokens_per_minute": 10**12, "max_concurrent_requests": at_once}
    return Asker(model_name=MODEL, backend="openai", backend_params={"base_url": base_url, **limits})(rows).dataset


def with_distilabel(rows):
    from distilabel.models import OpenAILLM
    from distilabel.pipeline import Pipeline
    from distilabel.steps import LoadDataFromDicts
    from distilabel.steps.tasks import TextGeneration

    with Pipeline(name="ask", cache_dir="cache") as pipeline:
        load = LoadDataFromDicts(data=[{**row, "instruction": prompt_for(row)} for row in rows], batch_size=at_once)
        load >> TextGeneration(llm=OpenAILLM(model=MODEL, base_url=base_url), input_batch_size=at_once)
    return pipeline.run()["default"]["train"].map(lambda row: {"question": QUESTION.search(row["generation"]).group(1)})


if __name__ == "__main__":
    with open("rows.jsonl") as lines:
        rows = [json.loads(line) for line in lines]
    {"curator": with_curator, "distilabel": with_distilabel}[peer](rows).to_json("train.jsonl")
