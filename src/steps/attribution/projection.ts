/** Bergson's random projections, bit for bit: the signs come from NumPy's PCG64, seeded by the matrix's name. */
import { hash } from "node:crypto";

const PCG_MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

/** One of SeedSequence's hash functions, whose constant moves on with each use. */
function hasher(start: number, step: number): (word: number) => number {
  let constant = start;
  return (word) => {
    const mixed = word ^ constant;
    constant = Math.imul(constant, step);
    const product = Math.imul(mixed, constant);
    return product ^ (product >>> 16);
  };
}

/** The four 64-bit words that NumPy's SeedSequence makes of a seed. */
function seedWords(seed: bigint): BigUint64Array {
  const mixIn = hasher(0x43b0d7e5, 0x931e8875);
  const pool = [Number(seed & 0xffffffffn), Number(seed >> 32n), 0, 0].map(mixIn);
  for (const source of pool.keys()) {
    for (const target of pool.keys()) {
      if (source === target) continue;
      const mixed = Math.imul(0xca01f9dd, pool[target]!) - Math.imul(0x4973f715, mixIn(pool[source]!));
      pool[target] = mixed ^ (mixed >>> 16);
    }
  }
  return new BigUint64Array(Uint32Array.from([...pool, ...pool].map(hasher(0x8b51f9dd, 0x58f38ded))).buffer);
}

function randomBytes(name: string, count: number): Uint8Array {
  const words = seedWords(BigInt(`0x${hash("md5", name)}`) % (2n ** 63n - 1n));
  const increment = (((words[2]! << 64n) | words[3]!) << 1n) | 1n;
  const advance = (from: bigint): bigint => BigInt.asUintN(128, from * PCG_MULTIPLIER + increment);
  let state = advance(increment + ((words[0]! << 64n) | words[1]!));
  const draws = BigUint64Array.from({ length: Math.ceil(count / 8) }, () => {
    state = advance(state);
    const [folded, turn] = [BigInt.asUintN(64, (state >> 64n) ^ state), state >> 122n];
    return (folded >> turn) | (folded << (64n - turn));
  });
  return new Uint8Array(draws.buffer);
}

/** As [rows, columns], of +-1/sqrt(rows). "left" is for a module's output side, and "right" for its input side. */
export function projectionMatrix(module: string, side: "left" | "right", rows: number, columns: number): Float32Array {
  const values = new Float32Array(rows * columns);
  const bytes = randomBytes(`${module}/${side}`, Math.ceil(values.length / 8));
  const size = 1 / Math.sqrt(rows);
  for (let index = 0; index < values.length; index++)
    values[index] = (((bytes[index >> 3]! >> (7 - (index & 7))) & 1) * 2 - 1) * size;
  return values;
}
