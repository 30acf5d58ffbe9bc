/** Remakes test/references/scores.json: what transformers computes on the tests' tiny classifiers. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { TINY_CLASSIFIERS, TINY_TEXTS, writeTinyModel } from "../test/tiny-models.ts";
import { execute, freshFolder } from "./support.ts";

const folder = freshFolder("score-references");
for (const [name, config] of Object.entries(TINY_CLASSIFIERS)) writeTinyModel(join(folder, "models", name), config);
writeFileSync(join(folder, "texts.json"), JSON.stringify(TINY_TEXTS));
writeFileSync(
  "test/references/scores.json",
  execute([process.env.PEER_PYTHON ?? "python3", "bench/score_peers.py", "references", folder], "."),
);
