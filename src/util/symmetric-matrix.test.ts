import * as fc from "fast-check";
import { expect, test } from "vitest";
import { sum } from "./collections.ts";
import { eigenvalues, inverseFactor } from "./symmetric-matrix.ts";

const product = (a, b) => a.map((row) => b.map((other) => sum(row.map((value, at) => value * other[at]))));
const flat = (rows) => Float64Array.from(rows.flat());
/** Small whole numbers give many matrices with zeros, repeated eigenvalues and low rank. */
const factors = fc.tuple(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 9 })).chain(([rows, columns]) => {
  const row = fc.array(fc.integer({ min: -1, max: 2 }), { minLength: columns, maxLength: columns });
  return fc.array(row, { minLength: rows, maxLength: rows });
});

test("the powers of the eigenvalues add up to the traces of the matrix's powers", async () => {
  await fc.assert(
    fc.property(factors, (rows) => {
      const matrix = product(rows, rows);
      const values = eigenvalues(flat(matrix), matrix.length);
      let power = matrix;
      for (let exponent = 1; exponent <= matrix.length; exponent++, power = product(power, matrix)) {
        const trace = sum(power.map((row, at) => row[at]));
        expect((sum(values.map((value) => value ** exponent)) - trace) / (1 + trace)).toBeCloseTo(0, 10);
      }
    }),
    { numRuns: 2000 },
  );
});

test("the factor times its transpose is the inverse", async () => {
  await fc.assert(
    fc.property(factors, (rows) => {
      const matrix = product(rows, rows).map((row, at) => row.with(at, row[at] + 0.1));
      const values = [...inverseFactor(flat(matrix), matrix.length)];
      const factor = matrix.map(() => values.splice(0, matrix.length));
      const identity = matrix.map((row, at) => row.map((_, column) => expect.closeTo(Number(at === column), 8)));
      expect(product(product(factor, factor), matrix)).toEqual(identity);
    }),
  );
});
