/** Every speed benchmark in turn: each step by itself, and then each job beside its peers. It takes about an hour. */
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { dataPath } from "./support.ts";

const others = readdirSync("bench").flatMap((file) => /^(?!steps)(.+-speed)\.ts$/.exec(file)?.[1] ?? []);
for (const name of ["steps-speed", ...others]) {
  console.log(`\n# ${name}`);
  const { status } = spawnSync(process.execPath, ["scripts/bench.mjs", name, dataPath()], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
