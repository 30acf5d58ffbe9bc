/** A scoring model outside any pipeline: for a program's own texts, a file or a stream. */
import { createReadStream, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { Pipeline } from "../../engine/pipeline.ts";
import { withOptions } from "../../engine/validation.ts";
import { openInputFiles } from "../../formats/input-file.ts";
import { field } from "../../formats/labelled/fields.ts";
import { lineBatches } from "../../formats/lines.ts";
import { RECORD_FILE, recordsOf } from "../../formats/records.ts";
import { isUnscored } from "../../nn/inference/text-scorer.ts";
import { Project } from "../../store/project.ts";
import { ConfigError, UserError } from "../../util/errors.ts";
import { NEEDS_REFERENCE } from "./score-methods.ts";
import { modelOfRun, openScorer } from "./score-models.ts";
import { methodFields } from "./score-settings.ts";

const { long_texts, max_tokens, batch_tokens, device, precision, label, layer, prefix } = methodFields;
const method = z.enum(["scorer", "perplexity", "classifier", "embedding", "bertscore"]).default("scorer");
const threads = z.int().min(1).default(availableParallelism());
const options = z.strictObject({
  method,
  long_texts,
  max_tokens,
  batch_tokens,
  device,
  precision,
  label,
  layer,
  prefix,
  threads,
});

/** As in the `score` step. With `pipeline`, the model may be named by its step. */
export type ScorerOptions = z.input<typeof options> & { pipeline?: Pipeline };

export interface Scorer {
  /** Higher is better. An empty text gets null, as does one that `long_texts` rejects. `embedding` and `bertscore` need references. */
  score(texts: readonly string[], references?: readonly string[]): Promise<(number | null)[]>;
  close(): Promise<void>;
}

function modelOfStep({ workDir }: Pipeline, step: string): string {
  const run = new Project(workDir).latestRun(step);
  if (!run) throw new UserError(`Step "${step}" has not run yet.`);
  return modelOfRun(workDir, run);
}

/**
 * Loads a scorer by its folder, its name on the Hub, or its step.
 * @example await (await loadScorer("my-scorer")).score(["She walks home.", "She walk home."])
 */
export function loadScorer(model: string, { pipeline, ...given }: ScorerOptions = {}): Promise<Scorer> {
  return withOptions(options, given, async (chosen) => {
    const place = pipeline?.steps.some(({ name }) => name === model) ? modelOfStep(pipeline, model) : model;
    // With no project to keep a Hub model's revision in, each call settles it anew.
    const workDir = mkdtempSync(join(tmpdir(), "corpusmith-"));
    const quiet = { progress: (): void => {}, note: (): void => {}, finding: (): void => {} };
    const context = { name: model, settings: { ...chosen, model: place }, baseDir: ".", workDir, ...quiet };
    const scorer = await openScorer({ ...context, threads: chosen.threads }).finally(() =>
      rmSync(workDir, { recursive: true, force: true }),
    );
    const score: Scorer["score"] = async (texts, references) => {
      if (NEEDS_REFERENCE.includes(chosen.method) && references?.length !== texts.length)
        throw new ConfigError(`The method "${chosen.method}" needs a reference for each text.`);
      const places = [...texts.keys()].filter((at) => texts[at]!.trim() !== "");
      const results = await scorer.score(places.map((at) => ({ text: texts[at]!, reference: references?.[at] })));
      const scores: (number | null)[] = texts.map(() => null);
      for (const [index, result] of results.entries()) if (!isUnscored(result)) scores[places[index]!] = result.score;
      return scores;
    };
    return { score, close: scorer.close };
  });
}

async function* columnOf(path: string, column: string): AsyncGenerator<string[]> {
  for await (const records of recordsOf(path, (names) => names.includes(column))) {
    yield records.map(({ fields, place }) => {
      const text = field(fields, column);
      if (text === undefined) throw new UserError(`${place}: there is no column "${column}". Name one with --column.`);
      return String(text ?? "");
    });
  }
}

/** Batches of texts: a column of a CSV, TSV, JSON or Parquet file, or the lines of any other file, or of a stream. */
export async function* textsIn(source: string | AsyncIterable<Buffer>, column = "text"): AsyncGenerator<string[]> {
  if (typeof source !== "string") return yield* lineBatches({ name: "The input", bytes: () => source });
  if (!existsSync(source) || statSync(source).isDirectory()) throw new ConfigError(`There is no file at ${source}.`);
  if (!statSync(source).isFile()) return yield* textsIn(createReadStream(source));
  if (RECORD_FILE.test(source)) return yield* columnOf(source, column);
  const cleanup: (() => void)[] = [];
  try {
    for (const file of await openInputFiles(source, source, undefined, cleanup)) yield* lineBatches(file);
  } finally {
    for (const close of cleanup) close();
  }
}
