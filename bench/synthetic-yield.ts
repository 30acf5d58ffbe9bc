/** A recipe on chunks of real documents, with its embedded model or through llama.cpp's server: synthetic-yield DATA RECIPE CHUNKS [GGUF] */
import { availableParallelism } from "node:os";
import { recipeIn } from "./recipe-support.ts";
import { dataPath, freshFolder } from "./support.ts";

const [recipe = "qa", chunks = "16", gguf] = process.argv.slice(3);
const folder = freshFolder(`yield-${recipe}-${gguf ? "server" : "local"}`);
const server = ["llama-server", "-m", gguf, "--port", "{port}", "-c", "8192", "-t", `${availableParallelism()}`];
const corpusmith = recipeIn(folder, recipe, ({ raw, chunks: cut, ...rest }) => {
  for (const { model } of Object.values(rest))
    if (model && gguf) Object.assign(model, { api: "openai", server, concurrency: 4 });
  const some = { uses: "sql", query: `FROM input WHERE length(text) > 200 ORDER BY md5(id) LIMIT ${Number(chunks)}` };
  return { raw: { ...raw, sources: [dataPath("documents")] }, cut: cut!, some, ...rest };
});
corpusmith("run");
console.log(corpusmith("status"), corpusmith("verify"));
