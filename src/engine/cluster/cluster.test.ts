import { spawnSync } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { documents, jsonLines, sentences, workspace } from "../../../test/support.ts";
import { definePipeline, submit } from "../../index.ts";

const raw = { uses: "read", sources: ["data.jsonl"] };

/** Answers each prompt with the GPUs that it was given, and notes its process. */
const SERVER = `import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
appendFileSync("servers.txt", process.pid + "\\n");
if (process.argv[3] === "broken") throw new Error("No such model");
const readyAt = Date.now() + 300;
createServer((request, response) => request.resume().on("end", () => {
  response.statusCode = Date.now() < readyAt ? 503 : 200;
  if (process.argv[3] === "stuck" && request.method === "POST") return appendFileSync("asked.txt", "x");
  response.end(JSON.stringify({ choices: [{ message: { content: process.env.CUDA_VISIBLE_DEVICES ?? "none" }, finish_reason: "stop" }] }));
})).listen(Number(process.argv[2]), "127.0.0.1");`;

function served(...more) {
  const space = workspace({ "data.jsonl": jsonLines(documents(sentences(40))), "my server.mjs": SERVER });
  const model = { api: "openai", name: "m", server: [process.execPath, "my server.mjs", "{port}", ...more] };
  const isAlive = (pid) => /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", pid], { encoding: "utf8" }).stdout);
  return {
    space,
    steps: { raw, out: { uses: "generate", template: "{{ text }}", model } },
    allStopped: () =>
      vi.waitFor(() => expect(space.read("servers.txt").trim().split("\n").filter(isAlive)).toEqual([]), 10_000),
  };
}

test("each of several GPUs gets a worker, which starts and stops its own server", async () => {
  const { space, steps, allStopped } = served();
  space.write("bin/nvidia-smi", "#!/bin/sh\nprintf '0, GPU-a, Card, 1000\\n1, GPU-b, Card, 1000\\n'\n");
  chmodSync(space.path("bin/nvidia-smi"), 0o755);
  vi.stubEnv("PATH", `${space.path("bin")}:${process.env.PATH}`);
  vi.stubEnv("CUDA_VISIBLE_DEVICES", undefined);
  const { column, report } = await space.run(steps);
  expect(await column("SELECT DISTINCT reply FROM out ORDER BY 1")).toEqual(["GPU-a", "GPU-b"]);
  expect(report("out")).toMatchObject({ kept: 40, counts: { results_computed: 40 } });
  await allStopped();
});

test("a server that cannot start says why, and none outlives a killed run", async () => {
  const broken = served("broken");
  await expect(broken.space.run(broken.steps)).rejects.toThrow(/the server ended.*No such model/s);
  const { space, steps, allStopped } = served("stuck");
  space.write("corpusmith.yaml", JSON.stringify({ steps }));
  const { child } = space.start("run");
  await vi.waitFor(() => expect(existsSync(space.path("asked.txt"))).toBe(true), 20_000);
  child.kill("SIGKILL");
  await allStopped();
});

test("a dry run gives scripts with each step's resources, chained by what they read", async () => {
  const space = workspace({ "data.jsonl": "" });
  const environment = {
    PATH: "",
    SLURM_ACCOUNT: "lab",
    SLURM_CONSTRAINT: "HX00",
    GPU_WALLTIME: "12:00:00",
    CPUS_PER_TASK: "4",
    MEM: "64G",
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  const model = { api: "openai", name: "m", server: ["serve", "{port}"] };
  const steps = {
    raw,
    clean: { uses: "normalize" },
    kept: { uses: "filter" },
    asked: {
      uses: "generate",
      template: "{{ text }}",
      model,
      resources: { gpus: "h100:2", shards: 300, throttle: 20, partition: "gpu", setup: ["module load cuda"] },
    },
    batched: {
      uses: "generate",
      from: "raw",
      template: "{{ text }}",
      model: { api: "openai", name: "m", mode: "batch" },
    },
  };
  const plan = (resources) => submit(definePipeline({ resources, steps }, { baseDir: space.dir }), { dryRun: true });
  const jobs = await plan({ partition: "cpu" });
  expect(jobs.map(({ id, command }) => [id, /afterok:(.*)'/.exec(command)?.[1]])).toEqual([
    ["raw.commit", undefined],
    ["clean.prepare", "raw.commit"],
    ["clean.shards", "clean.prepare"],
    ["clean.commit", "clean.shards"],
    ["asked.shards", "clean.commit"],
    ["asked.commit", "asked.shards"],
    ["batched.commit", "raw.commit"],
  ]);
  const optionsOf = ({ script }) =>
    Object.fromEntries([...script.matchAll(/^#SBATCH --([\w-]+)=(.*)/gm)].map((match) => match.slice(1)));
  expect(optionsOf(jobs[4])).toMatchObject({
    array: "0-299%20",
    gres: "gpu:h100:2",
    constraint: "HX00",
    time: "12:00:00",
    mem: "64G",
    "cpus-per-task": "4",
    account: "lab",
    partition: "gpu",
  });
  expect(jobs[4].script).toContain("\nmodule load cuda\n");
  expect(jobs[5].script).not.toMatch(/gres|constraint|partition=gpu/);
  expect(existsSync(space.path("outputs"))).toBe(false);
  await expect(async () => plan({ account: "a\n#SBATCH --x" })).rejects.toThrow("no spaces or quotes");
});
