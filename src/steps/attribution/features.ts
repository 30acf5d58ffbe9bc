/** Each example's projected gradient: from disk where it is stored, and otherwise from the model. */
import { mapConcurrently } from "../../util/collections.ts";
import { type Encode, type Example, isRefusal, type Refusal } from "./examples.ts";
import { type Feature, FeatureStore } from "./feature-store.ts";
import { featureGraph } from "./gradient-graph.ts";
import { GradientPass, type Job } from "./gradient-pass.ts";

/** Summing over each example costs more the more of them share a batch. */
export const MAX_BATCH_EXAMPLES = 64;
/** How many examples are held as tokens, to be packed into batches. */
const WINDOW = 1024;

export interface Featured<Item> {
  item: Item;
  feature: Feature;
}

export class Features {
  /** How many came from the model, and their tokens. */
  readonly computed = { examples: 0, tokens: 0 };

  private constructor(
    readonly pass: GradientPass,
    private readonly encode: Encode,
    /** Lasts from run to run. */
    readonly index: FeatureStore,
    /** Lasts until this run is done. */
    readonly scratch: FeatureStore,
  ) {}

  static async open(job: Job, encode: Encode, folders: { index: string; scratch: string }): Promise<Features> {
    const side = job.settings.projection_dim;
    const width = job.modules.length * side ** 2;
    return new Features(
      new GradientPass(job, (plan) => featureGraph(plan, side, job.settings.projection_scale), MAX_BATCH_EXAMPLES),
      encode,
      await FeatureStore.open(folders.index, width),
      await FeatureStore.open(folders.scratch, width),
    );
  }

  /** Batches of features, in no set order. What has to be computed is also written to `keepIn`. */
  async *of<Item extends { example: Example }>(
    items: readonly Item[],
    keepIn?: FeatureStore,
    onRefusal?: (item: Item, refusal: Refusal) => unknown,
  ): AsyncGenerator<Featured<Item>[]> {
    const missing: Item[] = [];
    let stored: Featured<Item>[] = [];
    for (const item of items) {
      const feature = this.index.read(item.example) ?? this.scratch.read(item.example);
      if (!feature) missing.push(item);
      else if (stored.push({ item, feature }) === MAX_BATCH_EXAMPLES) {
        yield stored;
        stored = [];
      }
    }
    if (stored.length > 0) yield stored;

    for (let start = 0; start < missing.length; start += WINDOW)
      yield* this.compute(missing.slice(start, start + WINDOW), keepIn, onRefusal);
  }

  private async *compute<Item extends { example: Example }>(
    items: readonly Item[],
    keepIn?: FeatureStore,
    onRefusal?: (item: Item, refusal: Refusal) => unknown,
  ): AsyncGenerator<Featured<Item>[]> {
    const usable = await mapConcurrently(items, 4, async (item) => {
      const encoded = await this.encode(item.example);
      if (!isRefusal(encoded)) return [{ item, encoded }];
      await onRefusal?.(item, encoded);
      return [];
    });
    for await (const passed of this.pass.run(usable.flat())) {
      const batch = passed.map(({ item: { item, encoded }, loss, scale, values }) => {
        for (let index = 0; index < values.length; index++) values[index]! *= scale;
        this.computed.examples++;
        this.computed.tokens += encoded.length;
        return { item, feature: { length: encoded.length, isTruncated: encoded.isTruncated, loss, values } };
      });
      await Promise.all(batch.map(({ item, feature }) => keepIn?.write(item.example, feature)));
      yield batch;
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.pass.close(), this.index.close(), this.scratch.close()]);
  }
}

/** A batch's values, as one matrix with a row for each. */
export function stacked(batch: readonly Featured<unknown>[]): Float32Array {
  const width = batch[0]!.feature.values.length;
  const matrix = new Float32Array(batch.length * width);
  for (const [row, { feature }] of batch.entries()) matrix.set(feature.values, row * width);
  return matrix;
}
