/** Each command calls the library and prints its result. Results go to standard output, all else to standard error. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { parse, stringify } from "lossless-json";
import * as corpusmith from "../index.ts";
import { formatBytes, formatCount, plural } from "../util/units.ts";
import { Interruption } from "./interruption.ts";
import { aligned, cell, listCounts } from "./layout.ts";
import { progressDisplay } from "./progress.ts";
import { jobTable, planText, statusTable } from "./step-tables.ts";

interface Options {
  config?: string;
  json?: boolean;
  dryRun?: boolean;
  limit?: number;
  threads?: number;
  refresh?: boolean;
  retryFailed?: boolean;
  wait?: boolean;
  round?: string;
  on?: "local" | "slurm";
  rejected?: boolean;
  rows?: number;
  column?: string;
  port?: number;
}

const onWarning = (message: string): void => console.error(`note: ${message}`);

function print(options: Options, result: unknown, text: () => string): void {
  console.log(options.json ? stringify(result, null, 2) : text());
}

function someOf(ids: string[]): string {
  return ids.slice(0, 5).join(", ") + (ids.length > 5 ? `, and ${formatCount(ids.length - 5)} more` : "");
}

export function init(_options: Options, recipe?: string, folder?: string): void {
  if (!recipe) {
    console.log(`Recipes: ${corpusmith.recipeNames().join(", ")}\nStart one with: corpusmith init RECIPE [FOLDER]`);
    return;
  }
  console.log(corpusmith.init(recipe, folder).join("\n"));
  console.error(`Next: ${folder ? `cd ${folder} && ` : ""}corpusmith run`);
}

async function runOnSlurm(pipeline: corpusmith.Pipeline, options: Options & { step?: string }): Promise<void> {
  const { onEvent, clear } = progressDisplay(process.stderr);
  const jobs = await corpusmith.submit(pipeline, { ...options, onEvent }).finally(clear);
  if (options.dryRun)
    return print(
      options,
      jobs,
      () =>
        jobs.map(({ id, command, script }) => `# ${id}: ${command}\n${script}`).join("\n") ||
        "There is nothing to submit.",
    );
  for (const { id, steps, phase, tasks } of jobs)
    console.error(`${steps.join(" + ")}: job ${id}, ${phase === "shards" ? plural(tasks, "task") : phase}`);
  if (!options.wait) {
    console.error(`${jobs.length > 0 ? "" : "Nothing was missing. "}To follow it: corpusmith status`);
    if (options.json) print(options, jobs, () => "");
    return;
  }
  await corpusmith.waitForSlurm(pipeline);
  const steps = await corpusmith.status(pipeline);
  print(options, steps, () => statusTable(steps));
  if (steps.some(({ tasks }) => tasks))
    throw new corpusmith.UserError("Not every job ended well. Running again submits what is missing.");
}

export async function task(options: Options, file: string, phase: string, index: string): Promise<void> {
  // A worker on one of a machine's GPUs ends with the run that started it.
  process.once("disconnect", () => process.exit(1));
  process.channel?.unref();
  const { onEvent } = progressDisplay(process.stderr);
  await corpusmith.runTask(file, phase as corpusmith.TaskStatus["phase"], Number(index), {
    threads: options.threads,
    onEvent,
  });
}

export async function run(options: Options, named?: string): Promise<void> {
  const step = options.round === undefined ? named : corpusmith.roundStep(options.round);
  const pipeline = corpusmith.loadPipeline(options.config);
  const { limit, threads, refresh, retryFailed, wait } = options;
  if (options.on === "slurm") return runOnSlurm(pipeline, { ...options, step });
  if (options.dryRun) {
    const steps = await corpusmith.plannedSteps(pipeline, { step, limit, threads, retryFailed });
    return print(options, steps, () => planText(steps));
  }
  const display = progressDisplay(process.stderr);
  const interruption = new Interruption(pipeline, display.clear);
  const onEvent = (event: corpusmith.RunEvent): void => {
    display.onEvent(event);
    interruption.follow(event);
  };
  const runs = await corpusmith
    .run(pipeline, { step, limit, threads, refresh, retryFailed, wait, onEvent, signal: interruption.signal })
    .finally(() => interruption.end());
  const reports = runs.map(({ step, uses, id, partial, report }) => ({ step, uses, run: id, partial, ...report }));
  if (options.json) print(options, reports, () => "");
}

export async function status(options: Options): Promise<void> {
  const steps = await corpusmith.status(corpusmith.loadPipeline(options.config));
  print(options, steps, () => statusTable(steps));
}

export async function cancel(options: Options, step?: string): Promise<void> {
  const jobs = await corpusmith.cancel(corpusmith.loadPipeline(options.config), step);
  print(options, jobs, () => (jobs.length > 0 ? jobTable(jobs) : "There is no open job."));
  if (jobs.some(({ problem }) => problem)) process.exitCode = 1;
}

export async function show(options: Options, step: string): Promise<void> {
  const shown = await corpusmith.overview(corpusmith.loadPipeline(options.config), step, { ...options, onWarning });
  print(options, shown, () => {
    const { report } = shown;
    const number = (value?: number | null): string =>
      value === null || value === undefined ? "" : String(Number(value.toPrecision(6)));
    const schema = shown.columns.map(({ name, type, nulls, min, mean, max }) => [
      cell(name),
      cell(type, 40),
      formatCount(nulls),
      ...[min, mean, max].map(number),
    ]);
    const facts = [
      report.rejected > 0 && `rejected: ${listCounts(report.rejected_by_reason)}`,
      Object.keys(report.counts).length > 0 && `counted: ${listCounts(report.counts)}`,
      ...Object.entries(report.findings).map(([name, value]) => `${name}: ${cell(value, 400)}`),
      ...report.notes,
    ];
    return [
      [`${step}: ${plural(shown.rows, options.rejected ? "reject" : "row")}`, ...facts].filter(Boolean).join("\n"),
      `${aligned([["column", "type", "nulls", "min", "mean", "max"], ...schema])}\n(For text, min, mean and max are of its length.)`,
      ...shown.first.map((row) =>
        aligned(
          Object.entries(row)
            .filter(([, value]) => value !== null)
            .map(([name, value]) => [cell(name), `${cell(value, 300)} `]),
        ),
      ),
    ].join("\n\n");
  });
}

async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

export async function sql(options: Options, query: string): Promise<void> {
  const printAnswer = async ({ columns, json }: corpusmith.Answer): Promise<void> => {
    const header = columns.map(({ name }) => cell(name));
    const width = process.stdout.isTTY ? 80 : Infinity;
    let count = 0;
    for await (const batch of json) {
      if (options.json) await write(`${count > 0 ? "," : "["}\n${batch.join(",\n")}`);
      else {
        const rows = batch
          .map((line) => parse(line) as corpusmith.Row)
          .map((row) => columns.map(({ name }) => cell(row[name] ?? "", width)));
        await write(`${aligned(count > 0 ? rows : [header, ...rows])}\n`);
      }
      count += batch.length;
    }
    if (options.json) await write(count > 0 ? "\n]\n" : "[]\n");
    else if (count === 0) await write(`${aligned([header])}\n`);
  };
  await corpusmith.query(corpusmith.loadPipeline(options.config), query, printAnswer, { onWarning });
}

export async function trace(options: Options, id: string): Promise<void> {
  const traced = await corpusmith.trace(corpusmith.loadPipeline(options.config), id, { onWarning });
  print(options, traced, () => {
    const own = traced.fates.find((fate) => fate.id === id)?.row ?? {};
    const origin = traced.fates[0]?.row ?? {};
    const facts = {
      id,
      source: origin.source_file ?? origin.url,
      dataset: own.dataset,
      upstream_id: own.upstream_id,
      license: own.license,
      position: own.position,
      ancestors: traced.ancestors.join(" > "),
      descendants: someOf(traced.descendants),
      duplicates: someOf(traced.duplicates),
    };
    const hasFamily = traced.fates.some((fate) => fate.id !== id);
    const fates = traced.fates.flatMap(({ step, id: member, fate, reason, detail, edited, changed, row }) => {
      const outcome = {
        kept: edited ? "kept, edited" : "kept",
        children: "turned into children",
        pending: "pending",
        rejected: `rejected: ${reason}`,
      }[fate];
      const isTold = (name: string): boolean =>
        /^((source_|target_)?text|prompt|reply|chunk_(start|end)|operations|score_.*)$/.test(name);
      const texts = changed.filter(isTold);
      const remarks = [
        hasFamily && `[${member}]`,
        outcome,
        detail && `(${detail})`,
        fate === "kept" && row.split && `in ${row.split}`,
      ];
      return [
        [step, cell(remarks.filter(Boolean).join(" "))],
        ...texts.map((name) => ["", `  ${name}: ${cell(row[name], 200)}`]),
      ];
    });
    const known = Object.entries(facts).filter(([, value]) => (value ?? "") !== "");
    return `${aligned(known.map(([name, value]) => [name, cell(value)]))}\n\n${aligned(fates)}`;
  });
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
      await write(lines.map((line) => `${line}\n`).join(""));
    }
  } finally {
    await scorer.close();
  }
}

export async function view(options: Options): Promise<void> {
  const { serve } = await import("../viewer/server.ts");
  const { url, close } = await serve(() => corpusmith.loadPipeline(options.config), options.port);
  console.log(url);
  console.error("Open that address in a browser. Ctrl-C stops the viewer.");
  await Promise.race(["SIGINT", "SIGTERM"].map((name) => once(process, name)));
  await close();
}

export async function report(options: Options, file = "report.html"): Promise<void> {
  const { writeReport } = await import("../viewer/report.tsx");
  await writeReport(corpusmith.loadPipeline(options.config), file, options.rows ?? 0);
  console.log(file);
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
  const total = `${options.dryRun ? "Would remove" : "Removed"} ${plural(collected.removed.length, "unused run")}, ${formatBytes(collected.bytes)}.`;
  print(options, collected, () => [...collected.removed, total].join("\n"));
}
