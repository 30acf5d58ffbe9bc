/** TrackStar's preconditioner: for each module, the documents' and the queries' second moments, mixed and inverted. */
import { matmul, reshape, transpose } from "../../nn/graph/ops.ts";
import { input, type Tensor } from "../../nn/graph/tensor.ts";
import { hostBytes } from "../../nn/runtime/device.ts";
import { Session } from "../../nn/runtime/session.ts";
import { SettingError } from "../../util/errors.ts";
import { eigenvalues, inverseFactor } from "../../util/symmetric-matrix.ts";
import { formatBytes } from "../../util/units.ts";
import { type Featured, MAX_BATCH_EXAMPLES, stacked } from "./features.ts";

export const EXAMPLES = "examples";
/** As a share of the mean eigenvalue. */
const DAMPING = 0.1;
/** The queries' share where neither side has as many components as are to be turned down. */
const FALLBACK_SHARE = 0.99;
/** Below this share of a module's largest, an eigenvalue of fp32 sums is rounding error. */
const RESOLUTION = 1e-7;

/** A feature is `modules` runs of `size` values. */
export interface Layout {
  modules: number;
  size: number;
  threads: number;
}

export interface Moments {
  /** For each module, the mean of f f^T. */
  matrices: Float64Array[];
  /** The eigenvalue, among those of all modules, that is as far down as components are turned down. */
  level: number;
}

/** [examples, modules * size] as [modules, examples, size]. */
export function byModule(features: Tensor, { modules, size }: Layout): Tensor {
  return transpose(reshape(features, [EXAMPLES, modules, size]), [1, 0, 2]);
}

export function requireRoomForMoments({ modules, size }: Layout, sets: number): void {
  const bytes = modules * size ** 2 * (24 + 4 * sets);
  if (bytes > hostBytes() / 2)
    throw new SettingError(
      ["projection_dim"],
      `trackstar's matrices would take ${formatBytes(bytes)} of memory. They grow with the fourth power of this.`,
    );
}

export async function momentsOf(
  batches: AsyncIterable<Featured<unknown>[]>,
  layout: Layout,
  components: number,
): Promise<Moments> {
  const { modules, size, threads } = layout;
  const features = input("features", [EXAMPLES, modules * size]);
  const parts = byModule(features, layout);
  const session = await Session.open(
    { products: matmul(parts, parts, { transposeA: true }) },
    { provider: "cpu", threads },
  );
  const sums = new Float64Array(modules * size * size);
  const waiting: Featured<unknown>[] = [];
  let count = 0;
  const addWaiting = async (): Promise<void> => {
    count += waiting.length;
    const { products } = await session.run([[features, stacked(waiting.splice(0))]]);
    for (let index = 0; index < sums.length; index++) sums[index]! += products[index]!;
  };
  try {
    for await (const batch of batches) if (waiting.push(...batch) >= MAX_BATCH_EXAMPLES) await addWaiting();
    if (waiting.length > 0) await addWaiting();
  } finally {
    await session.close();
  }
  for (let index = 0; index < sums.length; index++) sums[index]! /= count || 1;
  const matrices = Array.from({ length: modules }, (_, at) => sums.subarray(at * size * size, (at + 1) * size * size));
  const pooled = matrices.flatMap((matrix) => {
    const sorted = eigenvalues(matrix.slice(), size).sort().reverse();
    return [...sorted].map((value, rank) => (rank < count && value > RESOLUTION * sorted[0]! ? value : 0));
  });
  return { matrices, level: pooled.sort((a, b) => b - a)[Math.min(components, pooled.length) - 1] ?? Number.NaN };
}

/** The queries' share of the mix: the one at which both sides weigh the same at the chosen component. */
export function queryShare(documents: Moments, queries: Moments): number {
  if (Number.isNaN(documents.level)) return 1;
  return documents.level + queries.level > 0 ? documents.level / (documents.level + queries.level) : FALLBACK_SHARE;
}

/**
 * As [modules, size, size]. Scores depend only on the inverse of the damped mix, not on which of its square roots
 * both sides are multiplied by, so a triangular one saves finding the eigenvectors.
 */
export function preconditioner(documents: Moments, queries: Moments, { modules, size }: Layout): Float32Array {
  const share = queryShare(documents, queries);
  const factors = new Float32Array(modules * size * size);
  for (const [module, own] of documents.matrices.entries()) {
    const theirs = queries.matrices[module]!;
    const mixed = new Float64Array(own.length);
    for (let index = 0; index < mixed.length; index++)
      mixed[index] = share * theirs[index]! + (1 - share) * own[index]!;
    let trace = 0;
    for (let index = 0; index < mixed.length; index += size + 1) trace += mixed[index]!;
    for (let index = 0; index < mixed.length; index += size + 1) mixed[index]! += (DAMPING * trace) / size;
    if (trace > 0) factors.set(inverseFactor(mixed, size), module * size * size);
  }
  return factors;
}
