import { existsSync } from "node:fs";
import * as corpusmith from "../index.ts";
import { formatBytes, plural } from "../util/units.ts";
import { aligned, cell } from "./layout.ts";
import { type Options, print, write } from "./output.ts";

export * from "./row-commands.ts";
export * from "./run-commands.ts";

export function init(_options: Options, recipe?: string, folder?: string): void {
  if (!recipe) {
    console.log(`Recipes: ${corpusmith.recipeNames().join(", ")}\nStart one with: corpusmith init RECIPE [FOLDER]`);
    return;
  }
  console.log(corpusmith.init(recipe, folder).join("\n"));
  const typed = folder && /[^\w./-]/.test(folder) ? `"${folder}"` : folder;
  console.error(`Next: ${typed ? `cd ${typed} && ` : ""}corpusmith run`);
}

export async function verify(options: Options): Promise<void> {
  const { runs, findings } = await corpusmith.verify(corpusmith.loadPipeline(options.config));
  const lines = findings.map(({ step, rule, message }) => `${step}: ${rule}: ${cell(message)}`);
  print(
    options,
    { ok: findings.length === 0, runs, findings },
    () => lines.join("\n") || `${plural(runs, "run")} verified: checksums and lineage are sound.`,
  );
  if (findings.length > 0) process.exitCode = 1;
}

export async function score(options: Options, model: string, file?: string): Promise<void> {
  const mayBeStep = /^[\w-]+$/.test(model) && !existsSync(model);
  const pipeline = mayBeStep ? corpusmith.loadPipeline(options.config) : undefined;
  const scorer = await corpusmith.loadScorer(model, { pipeline, threads: options.threads });
  try {
    for await (const texts of corpusmith.textsIn(file && file !== "-" ? file : process.stdin, options.column)) {
      const lines = (await scorer.score(texts)).map((value, at) =>
        options.json ? JSON.stringify({ score: value, text: texts[at] }) : (value ?? ""),
      );
      if (!(await write(lines.map((line) => `${line}\n`).join("")))) return;
    }
  } finally {
    await scorer.close();
  }
}

export async function doctor(options: Options): Promise<void> {
  const checks = await corpusmith.doctor();
  print(options, checks, () => {
    const table = aligned(checks.map(({ name, works, detail }) => [name, works ? "ok" : "missing", cell(detail, 200)]));
    const advised = checks.flatMap(({ name, advice }) => (advice ? [[`${name}:`, ...advice].join("\n  ")] : []));
    return [table, ...advised].join("\n\n");
  });
}

export async function gc(options: Options): Promise<void> {
  const collected = await corpusmith.gc(corpusmith.loadPipeline(options.config), options);
  const total = `${options.dryRun ? "Would remove" : "Removed"} ${plural(collected.removed.length, "unused folder")}, ${formatBytes(collected.bytes)}.`;
  print(options, collected, () => [...collected.removed, total].join("\n"));
}
