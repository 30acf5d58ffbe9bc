/** A recipe on chunks of real documents, with its embedded model or through a server: synthetic-yield DATA RECIPE CHUNKS [BASE_URL] */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { CLI, dataPath, execute, freshFolder } from "./support.ts";

const [recipe = "qa", chunks = "16", base_url] = process.argv.slice(3);
const folder = freshFolder(`yield-${recipe}-${base_url ? "server" : "local"}`);
const corpusmith = (...args: string[]): string => execute([process.execPath, CLI, ...args], folder);
corpusmith("init", recipe);
const file = join(folder, "corpusmith.yaml");
const { raw, chunks: cut, ...rest } = parse(readFileSync(file, "utf8")).steps;
for (const { model } of Object.values<{ model?: object }>(rest))
  if (model && base_url) Object.assign(model, { api: "openai", base_url });
const some = { uses: "sql", query: `FROM input WHERE length(text) > 200 ORDER BY md5(id) LIMIT ${Number(chunks)}` };
writeFileSync(file, stringify({ steps: { raw: { ...raw, sources: [dataPath("documents")] }, cut, some, ...rest } }));
corpusmith("run", ...(process.env.THREADS ? ["--threads", process.env.THREADS] : []));
console.log(corpusmith("status"), corpusmith("verify"));
