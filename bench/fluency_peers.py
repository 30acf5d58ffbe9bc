"""nlpaug from JSONL to JSONL, on every core: python fluency_peers.py ACTION INPUT OUTPUT CORES"""
import json
import sys
from multiprocessing import get_context

from nlpaug.augmenter.word import RandomWordAug

action, source, target, cores = sys.argv[1:]
# Five words, the mean of our spans. Its defaults change up to ten, which takes longer.
augmenter = RandomWordAug(action=action, aug_min=5, aug_max=5)


def perturb(line):
    row = json.loads(line)
    row["text"] = augmenter.augment(row["text"])[0]
    return json.dumps(row) + "\n"


if __name__ == "__main__":
    with open(source, encoding="utf-8") as lines, open(target, "w") as out, get_context("fork").Pool(int(cores)) as pool:
        out.writelines(pool.imap(perturb, lines, chunksize=256))
