/** Runs a folder's config on the Slurm that SLURM_CONF names, and measures its jobs. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, execute } from "./support.ts";

const PROBE = `if (require("node:worker_threads").isMainThread && process.argv[2] === "task") process.on("exit", () => {
  require("node:fs").appendFileSync("usage.txt", [process.uptime(), process.resourceUsage().maxRSS].join(" ") + "\\n");
});`;

export function measureOnSlurm(
  folder: string,
  steps: object,
): { seconds: number; taskSeconds: number; peakMegabytes: number } {
  writeFileSync(join(folder, "probe.cjs"), PROBE);
  const resources = { cpus: 1, throttle: 1, setup: ["export NODE_OPTIONS='--require ./probe.cjs'"] };
  writeFileSync(join(folder, "corpusmith.yaml"), JSON.stringify({ resources, steps }));
  const began = performance.now();
  execute([process.execPath, CLI, "run", "--on", "slurm", "--wait"], folder);
  const usage = readFileSync(join(folder, "usage.txt"), "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" ").map(Number));
  return {
    seconds: Math.round((performance.now() - began) / 1000),
    taskSeconds: Math.round(usage.reduce((total, [seconds]) => total + seconds!, 0)),
    peakMegabytes: Math.round(Math.max(...usage.map(([, kilobytes]) => (kilobytes! * 1024) / 1e6))),
  };
}
