/** The commands that show rows. */
import { once } from "node:events";
import { parse } from "lossless-json";
import * as corpusmith from "../index.ts";
import { formatCount, plural } from "../util/units.ts";
import { aligned, cell, listCounts } from "./layout.ts";
import { type Options, onWarning, print, write } from "./output.ts";

function someOf(ids: string[]): string {
  return ids.slice(0, 5).join(", ") + (ids.length > 5 ? `, and ${formatCount(ids.length - 5)} more` : "");
}

export async function show(options: Options, view: string): Promise<void> {
  const step = view.replace(/_rejected$/, "");
  const rejected = options.rejected || step !== view;
  const pipeline = corpusmith.loadPipeline(options.config);
  const shown = await corpusmith.overview(pipeline, step, { rejected, rows: options.rows, onWarning });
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
      [`${step}: ${plural(shown.rows, rejected ? "reject" : "row")}`, ...facts].filter(Boolean).join("\n"),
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

export async function sql(options: Options, query: string): Promise<void> {
  const printAnswer = async ({ columns, json }: corpusmith.Answer): Promise<void> => {
    const header = columns.map(({ name }) => cell(name));
    const width = process.stdout.isTTY ? 80 : Infinity;
    let count = 0;
    const asJson = (batch: string[]): string => `${count > 0 ? "," : "["}\n${batch.join(",\n")}`;
    const asTable = (batch: string[]): string => {
      const rows = batch
        .map((line) => parse(line) as corpusmith.Row)
        .map((row) => columns.map(({ name }) => cell(row[name] ?? "", width)));
      return `${aligned(count > 0 ? rows : [header, ...rows])}\n`;
    };
    for await (const batch of json) {
      if (!(await write(options.json ? asJson(batch) : asTable(batch)))) return;
      count += batch.length;
    }
    if (options.json) await write(count > 0 ? "\n]\n" : "[]\n");
    else if (count === 0) await write(asTable([]));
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
      source: origin.source_file ?? origin.url ?? origin.file,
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
