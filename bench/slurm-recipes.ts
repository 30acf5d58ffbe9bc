/** Three recipes on real data, locally and on Slurm, where a running task is killed and the run is repeated. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startSlurm } from "../test/slurm-cluster.ts";
import { asText, gsm8k, prose } from "./attribution-support.ts";
import { recipeIn, type Steps } from "./recipe-support.ts";
import { CLI, dataPath, freshFolder, printTable, somaliSources, writeJsonLines } from "./support.ts";

const proseSource = [{ name: "prose", path: dataPath("prose/originals.jsonl") }];
const RECIPES: Record<string, (steps: Steps, folder: string) => void> = {
  parallel(steps) {
    Object.assign(steps.raw!, { languages: ["en", "so"], sources: somaliSources("all.en-so.tmx.zip") });
  },
  "fluency-data"(steps) {
    steps.raw!.sources = proseSource;
  },
  "fluency-scorer"(steps) {
    Object.assign(steps.scorer!, { model: "sentence-transformers/all-MiniLM-L6-v2", max_updates: 3 });
  },
  attribution(steps, folder) {
    const documents = [...prose(10), ...gsm8k(100, 2).map(asText)].map(({ text }, at) => ({
      text: text.slice(0, 300),
      topic: at < 10,
    }));
    writeJsonLines(join(folder, "real.jsonl"), documents);
    steps.documents!.sources = ["real.jsonl"];
  },
};

/** The largest difference between numbers; infinite if anything else differs. */
function gap(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b);
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return a === b ? 0 : Infinity;
  const [own, other] = [Object.values(a), Object.values(b)];
  return own.length === other.length
    ? own.reduce((most, each, at) => Math.max(most, gap(each, other[at])), 0)
    : Infinity;
}

const cluster = await startSlurm();
const table = [["recipe", "killed", "tables", "largest difference"]];
try {
  for (const [recipe, amend] of Object.entries(RECIPES)) {
    let names: string[] = [];
    const folders = ["local", "slurm"].map((where) => freshFolder(`slurm-recipes/${recipe}-${where}`));
    const [near, far] = folders.map((folder) =>
      recipeIn(folder, recipe, (steps) => {
        amend(steps, folder);
        for (const step of Object.values(steps)) step.resources = { shards: 2 };
        names = Object.keys(steps).flatMap((name) => [name, `${name}_rejected`]);
        return steps;
      }),
    );
    near!("run", "--threads", "1");
    far!("run", "--on", "slurm");
    let task: string | undefined;
    for (; !task; await sleep(50)) task = /^\d+_\d+/m.exec(cluster.slurm("squeue", "-h", "-t", "R", "-o", "%i"))?.[0];
    cluster.slurm("scancel", "--signal=KILL", "--full", task);
    while (cluster.slurm("squeue", "-h")) await sleep(500);
    const states = JSON.parse(far!("status", "--json")) as { state: string }[];
    const again = spawnSync(process.execPath, [CLI, "run", "--on", "slurm", "--wait"], {
      cwd: folders[1],
      encoding: "utf8",
    });
    if (again.status !== 0) throw new Error(again.stdout + again.stderr);
    const gaps = names.map((name) =>
      gap(...([near!, far!].map((cli) => JSON.parse(cli("sql", "--json", `FROM "${name}"`))) as [unknown, unknown])),
    );
    far!("verify");
    const left = states.filter(({ state }) => state !== "done").length;
    table.push([recipe, `${left} steps held up`, `${names.length}`, `${Math.max(...gaps)}`]);
  }
} finally {
  await cluster.stop();
}
printTable("Slurm against a local run", table);
