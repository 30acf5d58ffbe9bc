/** Compares features with one query set: precondition, normalize, and take the dot product. */
import { add, div, matmul, mul, reshape, sqrt, sum, transpose } from "../../nn/graph/ops.ts";
import { input, type Tensor, weight } from "../../nn/graph/tensor.ts";
import { hostBytes } from "../../nn/runtime/device.ts";
import { Session } from "../../nn/runtime/session.ts";
import { SettingError } from "../../util/errors.ts";
import { formatBytes, formatCount } from "../../util/units.ts";
import { type Featured, stacked } from "./features.ts";
import { byModule, EXAMPLES, type Layout } from "./trackstar.ts";

/** Keeps a gradient of zero at zero. */
const LEAST_SQUARED_NORM = 1e-24;

export interface Comparison {
  layout: Layout;
  preconditioner?: Float32Array;
  unitNormalize: boolean;
  /** How many queries to score singly too: all, or none. */
  singleQueries: number;
}

/** Each query that is scored singly is held as a row of fp32. */
export function requireRoomForQueries({ modules, size }: Layout, queries: number): void {
  const bytes = 4 * modules * size * queries;
  if (bytes > hostBytes() / 2)
    throw new SettingError(
      ["per_query"],
      `the gradients of ${formatCount(queries)} queries would take ${formatBytes(bytes)} of memory. Use fewer, or a lower "projection_dim".`,
    );
}

function prepared(features: Tensor, { layout, preconditioner, unitNormalize }: Comparison): Tensor {
  let vectors = features;
  if (preconditioner) {
    const factors = weight(
      { shape: [layout.modules, layout.size, layout.size], type: "float32" },
      () => preconditioner,
    );
    vectors = reshape(transpose(matmul(byModule(features, layout), factors), [1, 0, 2]), features.shape);
  }
  return unitNormalize ? div(vectors, sqrt(add(sum(mul(vectors, vectors)), LEAST_SQUARED_NORM))) : vectors;
}

export class Scorer {
  private constructor(
    private readonly features: Tensor,
    private readonly session: Session<"scores">,
  ) {}

  /** Each query's item has its place in the set. */
  static async open(queries: AsyncIterable<Featured<{ place: number }>[]>, comparison: Comparison): Promise<Scorer> {
    const { layout, singleQueries } = comparison;
    const width = layout.modules * layout.size;
    const features = input("features", [EXAMPLES, width]);
    const vectors = prepared(features, comparison);
    const options = { provider: "cpu", threads: layout.threads } as const;

    // The first row is the mean query, whose score is the mean of the scores.
    const rows = new Float32Array((1 + singleQueries) * width);
    const total = new Float64Array(width);
    let count = 0;
    const preparing = await Session.open({ vectors }, options);
    try {
      for await (const batch of queries) {
        const found = await preparing.run([[features, stacked(batch)]]);
        for (const [row, { item }] of batch.entries()) {
          const vector = found.vectors.subarray(row * width, (row + 1) * width);
          for (let index = 0; index < width; index++) total[index]! += vector[index]!;
          if (singleQueries > 0) rows.set(vector, (1 + item.place) * width);
        }
        count += batch.length;
      }
    } finally {
      await preparing.close();
    }
    rows.set(total.map((value) => value / count));
    const matrix = weight({ shape: [1 + singleQueries, width], type: "float32" }, () => rows);
    return new Scorer(features, await Session.open({ scores: matmul(vectors, matrix, { transposeB: true }) }, options));
  }

  /** For each of the batch: its score for the set, then for each single query. */
  async score(batch: readonly Featured<unknown>[]): Promise<Float32Array[]> {
    const { scores } = await this.session.run([[this.features, stacked(batch)]]);
    const width = scores.length / batch.length;
    return batch.map((_, row) => scores.subarray(row * width, (row + 1) * width));
  }

  close(): Promise<void> {
    return this.session.close();
  }
}
