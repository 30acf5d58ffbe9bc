import { hash } from "node:crypto";

/** Numbers in [0, 1) that follow from the seed, the step's name and a row's id, never from order or threads. */
export function rowRandom({ seed, name }: { seed: number; name: string }, id: string): () => number {
  let draws = 0;
  return () => hash("sha256", `${seed}/${name}/${id}/${draws++}`, "buffer").readUIntBE(0, 6) / 2 ** 48;
}
