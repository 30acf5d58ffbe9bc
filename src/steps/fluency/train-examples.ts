/** From rows to token ids. Each distinct text is held once, and each row that gives no example gets a reason. */
import { hash } from "node:crypto";
import type { Tokenizer } from "../../nn/tokenizer.ts";
import type { ExampleSet } from "../../nn/training/batches.ts";
import type { Example } from "../../nn/training/objectives.ts";
import { withStagedRows } from "../../sql/transfer.ts";
import { columnNamed, ROW_KEY } from "../../store/record.ts";
import { DETAIL, REASON, type Table } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";
import { examplesSql, type RowExample } from "./train-rows.ts";
import type { TrainContext } from "./train-settings.ts";

const SPLITS: Record<string, "train" | "dev"> = { train: "train", dev: "dev", validation: "dev", valid: "dev" };

export interface Examples {
  train: ExampleSet;
  dev: ExampleSet;
  /** For regression: the labels that were scaled to 0 and 1. */
  labelRange?: [number, number];
  rejects: Table;
}

/** Numbers texts by their tokens, so two that differ only past the cut get one number. */
class TextTable {
  readonly texts: Uint32Array[] = [];
  readonly truncated = new Set<number>();
  private readonly numbers = new Map<string, number>();

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly maxTokens: number,
  ) {}

  async add(texts: readonly string[]): Promise<Map<string, number>> {
    const distinct = [...new Set(texts)];
    const encoded = await Promise.all(distinct.map((text) => this.tokenizer.encode(text, this.maxTokens)));
    return new Map(
      encoded.map(({ ids, isTruncated }, index) => {
        const packed = Uint32Array.from(ids);
        const key = hash("sha1", new Uint8Array(packed.buffer), "base64");
        if (!this.numbers.has(key)) this.numbers.set(key, this.texts.push(packed) - 1);
        if (isTruncated) this.truncated.add(this.numbers.get(key)!);
        return [distinct[index]!, this.numbers.get(key)!];
      }),
    );
  }
}

/** The example, or why there is none. */
function exampleOf(
  { settings: { objective } }: TrainContext,
  given: RowExample,
  numbers: Map<string, number>,
  table: TextTable,
): Example | string {
  const sides = objective === "pairwise" ? [given.text, given.worse] : [given.text];
  if (sides.some((side) => !side?.trim() || table.texts[numbers.get(side)!]!.length === 0)) return "empty";
  const [text, worse] = sides.map((side) => numbers.get(side!)!) as [number, number?];
  if (text === worse) return table.truncated.has(text) ? "identical_after_truncation" : "identical_tokens";
  const { target } = given;
  if (target === null || !Number.isFinite(Math.fround(target))) return "no_label";
  if (objective === "binary" && (target < 0 || target > 1))
    throw new SettingError(["objective"], 'binary labels lie between 0 and 1. For others, use "regression".');
  return { text, worse, target };
}

/** By the train split alone. */
function scaleLabels(train: Example[], dev: Example[]): [number, number] {
  const [low, high] = [Math.min, Math.max].map((pick) =>
    train.reduce((bound, { target }) => pick(bound, target), train[0]!.target),
  ) as [number, number];
  for (const example of [...train, ...dev]) example.target = (example.target - low) / (high - low);
  return [low, high];
}

function assertLearnable({ settings }: TrainContext, train: Example[], reasons: string[], unread: Set<string>): void {
  if (train.length === 0) {
    const why = ["the train split has no example."];
    if (reasons.length > 0) why.push(`Rows were left out as: ${[...new Set(reasons)].join(", ")}.`);
    const splits = [...unread].slice(0, 5).map((name) => JSON.stringify(name));
    if (splits.length > 0)
      why.push(`Rows whose split is ${splits.join(" or ")} are not read: name it "train" or "dev".`);
    throw new SettingError([], why.join(" "));
  }
  if (settings.objective !== "pairwise" && train.every(({ target }) => target === train[0]!.target))
    throw new SettingError([], "every label of the train split is the same, so there is nothing to learn.");
}

export async function readExamples(context: TrainContext, tokenizer: Tokenizer, maxTokens: number): Promise<Examples> {
  const { database, project, table: input, settings } = context;
  const table = new TextTable(tokenizer, maxTokens);
  const found = { train: [] as Example[], dev: [] as Example[] };
  const left = { keys: [] as number[], reasons: [] as string[] };
  const unread = new Set<string>();
  const split = columnNamed(input, "split") ? "split::VARCHAR" : "'train'";
  for (const shard of input.shardRows.keys()) {
    const query = `SELECT ${ROW_KEY}, ${split}, ${examplesSql(input, settings)}
      FROM ${project.view(input, { shard, keyed: true })} ORDER BY 1`;
    for await (const rows of database.batches<[number, string, RowExample[] | null]>(query)) {
      const used = rows.filter(([, name]) => Object.hasOwn(SPLITS, name));
      for (const [, name] of rows) if (!Object.hasOwn(SPLITS, name) && name !== "test") unread.add(name);
      context.count("held_out_rows", rows.length - used.length);
      const texts = used.flatMap(([, , given]) => (given ?? []).flatMap(({ text, worse }) => [text, worse]));
      const numbers = await table.add(texts.filter((text) => text !== null));
      for (const [key, name, given] of used) {
        const made = (given ?? []).map((each) => exampleOf(context, each, numbers, table));
        for (const each of made) {
          if (typeof each === "string") context.count(each);
          else found[SPLITS[name]!].push(each);
        }
        if (!made.every((each) => typeof each === "string")) continue;
        left.keys.push(key);
        left.reasons.push(made[0] ?? "unpaired");
      }
    }
  }
  assertLearnable(context, found.train, left.reasons, unread);
  context.count("truncated_texts", table.truncated.size);
  for (const [name, { length }] of Object.entries(found)) context.count(`${name}_examples`, length);

  const verdicts = [
    { name: ROW_KEY, type: "BIGINT", values: left.keys },
    { name: REASON, type: "VARCHAR", values: left.reasons },
    { name: DETAIL, type: "VARCHAR", values: [] },
  ];
  const { rejects } = await withStagedRows(database, left.keys.length, verdicts, (relation) =>
    context.writer.writeVerdicts(database, input, `FROM ${relation}`),
  );
  return {
    train: { texts: table.texts, examples: found.train },
    dev: { texts: table.texts, examples: found.dev },
    labelRange: settings.objective === "regression" ? scaleLabels(found.train, found.dev) : undefined,
    rejects,
  };
}
