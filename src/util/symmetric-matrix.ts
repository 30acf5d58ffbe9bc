/** Two routines on a symmetric matrix, which is given row by row and is overwritten. Only its lower triangle is read. */

/** Householder reflections, which leave a diagonal and the entries just beside it. */
function tridiagonal(matrix: Float64Array, size: number): { diagonal: Float64Array; beside: Float64Array } {
  const [beside, image] = [new Float64Array(size), new Float64Array(size)];
  for (let last = size - 1; last > 0; last--) {
    const normal = matrix.subarray(last * size, last * size + last);
    const length = (normal[last - 1]! > 0 ? -1 : 1) * Math.sqrt(dot(normal, 0, normal, 0, last));
    beside[last - 1] = length;
    if (length === 0) continue;
    const half = length * (length - normal[last - 1]!);
    normal[last - 1]! -= length;
    for (let row = 0; row < last; row++) {
      const [start, weight] = [row * size, normal[row]! / half];
      let total = matrix[start + row]! * normal[row]!;
      for (let column = 0; column < row; column++) {
        total += matrix[start + column]! * normal[column]!;
        image[column]! += matrix[start + column]! * weight;
      }
      image[row] = total / half;
    }
    const along = dot(image, 0, normal, 0, last) / (2 * half);
    for (let row = 0; row < last; row++) {
      image[row]! -= along * normal[row]!;
      const [start, first, second] = [row * size, normal[row]!, image[row]!];
      for (let column = 0; column <= row; column++)
        matrix[start + column]! -= first * image[column]! + second * normal[column]!;
    }
  }
  return { diagonal: beside.map((_, index) => matrix[index * size + index]!), beside };
}

function dot(a: Float64Array, aStart: number, b: Float64Array, bStart: number, count: number): number {
  let total = 0;
  for (let index = 0; index < count; index++) total += a[aStart + index]! * b[bStart + index]!;
  return total;
}

/** In no set order, by the QL method with implicit shifts. */
export function eigenvalues(matrix: Float64Array, size: number): Float64Array {
  const { diagonal, beside } = tridiagonal(matrix, size);
  const negligible = Number.EPSILON * Math.max(...diagonal.map(Math.abs), ...beside.map(Math.abs));
  for (let first = 0; first < size; first++) {
    while (Math.abs(beside[first]!) > negligible) {
      let last = first;
      while (Math.abs(beside[last]!) > negligible) last++;
      const gap = (diagonal[first + 1]! - diagonal[first]!) / (2 * beside[first]!);
      let bulge = diagonal[last]! - diagonal[first]! + beside[first]! / (gap + (gap < 0 ? -1 : 1) * Math.hypot(gap, 1));
      let [sine, cosine, moved] = [1, 1, 0];
      for (let row = last - 1; row >= first; row--) {
        const [across, along] = [sine * beside[row]!, cosine * beside[row]!];
        const radius = Math.sqrt(across * across + bulge * bulge);
        beside[row + 1] = radius;
        [sine, cosine] = [across / radius, bulge / radius];
        const below = diagonal[row + 1]! - moved;
        const turned = (diagonal[row]! - below) * sine + 2 * cosine * along;
        moved = sine * turned;
        diagonal[row + 1] = below + moved;
        bulge = cosine * turned - along;
      }
      diagonal[first]! -= moved;
      [beside[first], beside[last]] = [bulge, 0];
    }
  }
  return diagonal;
}

/** For a positive definite matrix H, the upper triangular U with U U^T = H^-1. So x U has the length of x H^(-1/2). */
export function inverseFactor(matrix: Float64Array, size: number): Float64Array {
  for (let row = 0; row < size; row++) {
    for (let column = 0; column <= row; column++) {
      const rest = matrix[row * size + column]! - dot(matrix, row * size, matrix, column * size, column);
      matrix[row * size + column] = row === column ? Math.sqrt(rest) : rest / matrix[column * size + column]!;
    }
  }
  // That was Cholesky's L. Each row of U is a column of its inverse.
  const factor = new Float64Array(size * size);
  for (let row = 0; row < size; row++) {
    for (let column = row; column < size; column++) {
      const known = dot(matrix, column * size + row, factor, row * size + row, column - row);
      factor[row * size + column] = (Number(row === column) - known) / matrix[column * size + column]!;
    }
  }
  return factor;
}
