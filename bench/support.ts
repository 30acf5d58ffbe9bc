/** What the benchmarks share. Each takes the folder of public data that docs/benchmarks.md describes. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { aligned } from "../src/cli/layout.ts";
import { quantile } from "../src/util/collections.ts";

export const WORK = resolve(import.meta.dirname, ".work");
export const CLI = resolve(import.meta.dirname, "../dist/cli.js");

/** Where the models run, ours and the peers'. */
export const { DEVICE = "cpu" } = process.env;
export const ON_GPU = DEVICE !== "cpu";
// Most peers take a GPU if they see one.
if (!ON_GPU) process.env.CUDA_VISIBLE_DEVICES = "";

export function dataPath(...segments: string[]): string {
  const folder = process.argv[2];
  if (!folder || !existsSync(folder))
    throw new Error("Give the data folder as the first argument. See docs/benchmarks.md.");
  return resolve(folder, ...segments);
}

export function linesOf(path: string): string[] {
  return readFileSync(path, "utf8").trimEnd().split(/\r?\n/);
}

export function ntrex(language: string): string[] {
  return linesOf(dataPath("parallel/ntrex", `newstest2019-${language === "eng" ? "src" : "ref"}.${language}.txt`));
}

export function somaliSources(ticoFile: string): object[] {
  return [
    {
      name: "ntrex",
      path: {
        en: dataPath("parallel/ntrex/newstest2019-src.eng.txt"),
        so: dataPath("parallel/ntrex/newstest2019-ref.som.txt"),
      },
    },
    { name: "hornmt", path: dataPath("parallel/hornmt") },
    { name: "tico", path: dataPath("parallel/tico19", ticoFile) },
  ];
}

export function freshFolder(name: string): string {
  const folder = join(WORK, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return folder;
}

export function writeJsonLines(path: string, rows: object[]): void {
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
}

/** Numbers in [0, 1), the same on every run. */
export function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
}

export function percent(part: number, whole: number): string {
  return `${((100 * part) / whole).toFixed(2)}%`;
}

export function printTable(title: string, rows: (string | number)[][]): void {
  console.log(`\n${title}\n${aligned(rows.map((row) => row.map(String)))}`);
}

export function execute(command: string[], cwd: string): string {
  const { status, stdout, stderr } = spawnSync(command[0]!, command.slice(1), {
    cwd,
    encoding: "utf8",
    maxBuffer: 2 ** 30,
  });
  if (status !== 0) throw new Error(`${command.join(" ")} failed:\n${stderr}`);
  return stdout;
}

/** A Python environment with these packages from PyPI. Returns its folder of programs. */
export function peer(name: string, packages: string[], python = "python3"): string {
  const bin = join(WORK, "peers", name, "bin");
  const marker = join(bin, "..", "packages.txt");
  if (!existsSync(marker) || readFileSync(marker, "utf8") !== packages.join()) {
    mkdirSync(WORK, { recursive: true });
    execute([python, "-m", "venv", join(bin, "..")], WORK);
    execute([join(bin, "pip"), "install", "--quiet", ...packages], WORK);
    writeFileSync(marker, packages.join());
  }
  return bin;
}

/** The Python of a peer that runs a model. PEER_PYTHON names one that has the packages, such as a build for your GPU. */
export function modelPython(name: string, packages: string[]): string {
  return process.env.PEER_PYTHON ?? join(peer(name, packages), "python");
}

export interface Contender {
  name: string;
  /** Lays out a fresh folder, and returns the command to time in it. */
  prepare(folder: string): string[];
  /** How many rows it kept. */
  kept(folder: string): number;
}

/** Times whole processes, and gives each one's median. Its runs follow each other, so that its programs stay in the file cache. */
export function race(contenders: Contender[], rounds: number): { name: string; seconds: number; kept: number }[] {
  return contenders.map(({ name, prepare, kept }) => {
    const times = Array.from({ length: rounds }, () => {
      const folder = freshFolder("race");
      const command = prepare(folder);
      const began = performance.now();
      execute(command, folder);
      return (performance.now() - began) / 1000;
    });
    return { name, seconds: quantile(times, 0.5), kept: kept(join(WORK, "race")) };
  });
}

/** Writes a config, and returns the command that runs it. JSON is YAML too. */
export function corpusmithCommand(folder: string, steps: object): string[] {
  writeFileSync(join(folder, "corpusmith.yaml"), JSON.stringify({ steps }));
  return [process.execPath, CLI, "run"];
}

/** Runs the steps on the command line, and returns a function that queries them. */
export function runSteps(folder: string, steps: object): <T = Record<string, number>>(sql: string) => T[] {
  execute(corpusmithCommand(folder, steps), folder);
  return (sql) => JSON.parse(execute([process.execPath, CLI, "sql", "--json", sql], folder));
}
