/** A recipe on chunks of real documents, with its embedded model or through llama.cpp's server: synthetic-yield DATA RECIPE CHUNKS [GGUF] */
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { CLI, dataPath, execute, freshFolder } from "./support.ts";

const [recipe = "qa", chunks = "16", gguf] = process.argv.slice(3);
const folder = freshFolder(`yield-${recipe}-${gguf ? "server" : "local"}`);
const corpusmith = (...args: string[]): string => execute([process.execPath, CLI, ...args], folder);
corpusmith("init", recipe);
const file = join(folder, "corpusmith.yaml");
const { raw, chunks: cut, ...rest } = parse(readFileSync(file, "utf8")).steps;
const server = ["llama-server", "-m", gguf, "--port", "{port}", "-c", "8192", "-t", `${availableParallelism()}`];
for (const { model } of Object.values<{ model?: object }>(rest))
  if (model && gguf) Object.assign(model, { api: "openai", server, concurrency: 4 });
const some = { uses: "sql", query: `FROM input WHERE length(text) > 200 ORDER BY md5(id) LIMIT ${Number(chunks)}` };
writeFileSync(file, stringify({ steps: { raw: { ...raw, sources: [dataPath("documents")] }, cut, some, ...rest } }));
corpusmith("run");
console.log(corpusmith("status"), corpusmith("verify"));
