/** Remakes test/references: what transformers and Bergson compute on the tests' tiny models. */
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { TINY_CONFIGS, TINY_CORPUS, TINY_TEXTS, writeTinyModel } from "../test/tiny-models.ts";
import { BERGSON, bergsonPython, PEERS_SCRIPT } from "./attribution-support.ts";
import { execute, freshFolder, writeJsonLines } from "./support.ts";

const folder = freshFolder("attribution-references");
for (const [name, config] of Object.entries(TINY_CONFIGS)) writeTinyModel(join(folder, "models", name), config);
writeFileSync(join(folder, "texts.json"), JSON.stringify(TINY_TEXTS));
for (const [name, rows] of Object.entries(TINY_CORPUS)) writeJsonLines(join(folder, `${name}.jsonl`), rows);
execute([bergsonPython(BERGSON), PEERS_SCRIPT, "references", folder, resolve("test/references")], folder);
execute(["npx", "biome", "format", "--write", "test/references"], ".");
