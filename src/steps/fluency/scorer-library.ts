/** A trained scorer outside any pipeline: for a program's own texts, a file or a stream. */
import { createReadStream, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import type { Pipeline } from "../../engine/pipeline.ts";
import { formatKeyPath, validate } from "../../engine/validation.ts";
import { openInputFiles } from "../../formats/input-file.ts";
import { field } from "../../formats/labelled/fields.ts";
import { lineBatches } from "../../formats/lines.ts";
import { RECORD_FILE, recordsOf } from "../../formats/records.ts";
import { isUnscored } from "../../nn/inference/text-scorer.ts";
import { Project } from "../../store/project.ts";
import { ConfigError, SettingError, UserError } from "../../util/errors.ts";
import { modelOfRun, openScorer } from "./score-models.ts";
import { methodFields } from "./score-settings.ts";

const { long_texts, max_tokens, batch_tokens, device, precision } = methodFields;
const threads = z.int().min(1).default(availableParallelism());
const options = z.strictObject({ long_texts, max_tokens, batch_tokens, device, precision, threads });

/** As in the `score` step. With `pipeline`, the model may be named by its step. */
export type ScorerOptions = z.input<typeof options> & { pipeline?: Pipeline };

export interface Scorer {
  /** Higher is better. An empty text gets null, and so does one that `long_texts` rejects. */
  score(texts: readonly string[]): Promise<(number | null)[]>;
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
export async function loadScorer(model: string, { pipeline, ...given }: ScorerOptions = {}): Promise<Scorer> {
  const { value, problems } = validate(options, given, []);
  if (!value) throw new ConfigError(`${formatKeyPath(problems[0]!.path)}: ${problems[0]!.message}`);
  // With no project to keep a Hub model's revision in, each call settles it anew.
  const workDir = mkdtempSync(join(tmpdir(), "corpusmith-"));
  const quiet = { progress: (): void => {}, note: (): void => {}, finding: (): void => {} };
  try {
    const place = pipeline?.steps.some(({ name }) => name === model) ? modelOfStep(pipeline, model) : model;
    const settings = { ...value, method: "scorer" as const, model: place };
    const scorer = await openScorer({ name: model, settings, baseDir: ".", workDir, threads: value.threads, ...quiet });
    const score: Scorer["score"] = async (texts) => {
      const distinct = [...new Set(texts)].filter((text) => text.trim() !== "");
      const results = await scorer.score(distinct.map((text) => ({ text })));
      const scores = new Map(
        results.map((result, index) => [distinct[index], isUnscored(result) ? null : result.score]),
      );
      return texts.map((text) => scores.get(text) ?? null);
    };
    return { score, close: scorer.close };
  } catch (error) {
    throw error instanceof SettingError ? new ConfigError(`${formatKeyPath(error.path)}: ${error.message}`) : error;
  } finally {
    rmSync(workDir, { recursive: true, force: true });
  }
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
