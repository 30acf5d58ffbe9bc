export function sigmoid(value: number): number {
  return 1 / (1 + Math.exp(-value));
}

export function dot(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let total = 0;
  for (let index = 0; index < a.length; index++) total += a[index]! * b[index]!;
  return total;
}

/** Solves a symmetric positive definite system by elimination. Each row ends with its right-hand side. */
function solve(rows: number[][]): number[] {
  const size = rows.length;
  for (let pivot = 0; pivot < size; pivot++) {
    for (let row = 0; row < size; row++) {
      const factor = row === pivot ? 0 : rows[row]![pivot]! / rows[pivot]![pivot]!;
      for (let column = pivot; column <= size; column++) rows[row]![column]! -= factor * rows[pivot]![column]!;
    }
  }
  return rows.map((row, index) => row[size]! / row[index]!);
}

export interface Example {
  features: number[];
  isPositive: boolean;
  weight: number;
}

/** The loss's curvature at `weights`, with its downward slope as the right-hand side. */
function newtonSystem(examples: Example[], weights: number[], prior: number[], penalty: number): number[][] {
  const size = prior.length;
  const slopes = Float64Array.from(prior, (centre, row) => penalty * (centre - weights[row]!));
  // It is symmetric, so only the lower half is added up.
  const curves = new Float64Array(size * size);
  for (const { features, isPositive, weight } of examples) {
    const chance = sigmoid(dot(weights, features));
    const slope = weight * (Number(isPositive) - chance);
    const curve = weight * chance * (1 - chance);
    for (let row = 0; row < size; row++) {
      slopes[row]! += slope * features[row]!;
      const scaled = curve * features[row]!;
      if (curve > 1e-5 && scaled !== 0)
        for (let column = 0; column <= row; column++) curves[row * size + column]! += scaled * features[column]!;
    }
  }
  const entry = (row: number, column: number): number =>
    curves[Math.max(row, column) * size + Math.min(row, column)]! + (row === column ? penalty : 0);
  return prior.map((_, row) => [...prior.map((_, column) => entry(row, column)), slopes[row]!]);
}

/** Logistic regression by Newton's method, from `start`, with a pull of strength `penalty` towards `prior`. */
export function fitLogistic(examples: Example[], prior: number[], penalty: number, start = prior, steps = 8): number[] {
  const loss = (weights: number[]): number =>
    examples.reduce(
      (total, { features, isPositive, weight }) =>
        total - weight * Math.log(1e-12 + sigmoid((isPositive ? 1 : -1) * dot(weights, features))),
      (penalty / 2) * weights.reduce((total, each, index) => total + (each - prior[index]!) ** 2, 0),
    );
  let weights = start;
  let current = loss(weights);
  for (let step = 0; step < steps; step++) {
    const direction = solve(newtonSystem(examples, weights, prior, penalty));
    const [from, before] = [weights, current];
    // Far from the optimum, a full step can overshoot.
    for (let length = 1; length > 1e-3 && current >= before; length /= 4) {
      const candidate = from.map((each, index) => each + length * direction[index]!);
      const candidateLoss = loss(candidate);
      if (candidateLoss < current) [weights, current] = [candidate, candidateLoss];
    }
    if (before - current < 0.01) break;
  }
  return weights;
}
