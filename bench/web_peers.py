"""The peers of bench/web-speed.ts: datatrove on a folder of JSONL shards, and rensa's signature speed."""

import glob
import json
import sys
import time

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import MinhashDedupSignature
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupBuckets, MinhashDedupCluster, MinhashDedupFilter
from datatrove.pipeline.filters import GopherQualityFilter, GopherRepetitionFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.word_tokenizers import WordTokenizer


class SplitOnSpaces(WordTokenizer):
    def word_tokenize(self, text):
        return text.split()

    def sent_tokenize(self, text):
        return text.splitlines()

    def span_tokenize(self, text):
        return [(0, len(text))]


def run_datatrove(shards, tokenizer, cores):
    language = SplitOnSpaces() if tokenizer == "whitespace" else "eng"
    config = MinhashConfig()
    stages = [
        (
            [
                JsonlReader(shards),
                GopherRepetitionFilter(language=language),
                GopherQualityFilter(language=language),
                JsonlWriter("filtered", compression=None),
                MinhashDedupSignature("signatures", config=config, language=language),
            ],
            cores,
        ),
        ([MinhashDedupBuckets("signatures", "buckets", config=config)], config.num_buckets),
        ([MinhashDedupCluster("buckets", "clusters", config=config)], 1),
        ([JsonlReader("filtered"), MinhashDedupFilter("clusters"), JsonlWriter("release", compression=None)], cores),
    ]
    for number, (pipeline, tasks) in enumerate(stages):
        # Forking spares it a fresh import of its libraries in every worker.
        LocalPipelineExecutor(pipeline, tasks=tasks, workers=min(tasks, cores), logging_dir=f"logs/{number}", start_method="fork").run()


def time_rensa(shards, hashes):
    from rensa import RMinHash

    texts = [json.loads(line)["text"] for path in sorted(glob.glob(f"{shards}/*")) for line in open(path)]
    began = time.perf_counter()
    words = [text.lower().split() for text in texts]
    shingles = [[" ".join(three) for three in zip(each, each[1:], each[2:])] for each in words]
    shingled = time.perf_counter()
    RMinHash.digest_matrix_from_token_sets(shingles, hashes, 0)
    print(json.dumps({"shingling": shingled - began, "signing": time.perf_counter() - shingled}))


if __name__ == "__main__":
    if sys.argv[1] == "rensa":
        time_rensa(sys.argv[2], int(sys.argv[3]))
    else:
        run_datatrove(sys.argv[2], sys.argv[1], int(sys.argv[3]))
