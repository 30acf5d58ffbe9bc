/** The order of the examples, and how a batch is cut into calls of a device. */
import { sum } from "../../util/collections.ts";
import { Random } from "../../util/random.ts";
import { packBatches } from "../models/tokens.ts";
import type { Example } from "./objectives.ts";

export interface ExampleSet {
  /** The token ids of each distinct text. */
  texts: readonly Uint32Array[];
  examples: readonly Example[];
}

/** What a device computes at once. Its examples count its own texts. */
export interface Call extends ExampleSet {
  /** For each text, what decides its dropout. */
  seeds: string[];
}

export interface CallSizes {
  /** The tokens that a call is filled up to. */
  usual: number;
  /** A call may grow to this, to keep an original with all its pairs. Only a single example can be longer. */
  most: number;
}

const textsOf = ({ text, worse }: Example): number[] => (worse === undefined ? [text] : [text, worse]);

/** Examples that go together, since each one's better text is in an earlier one. */
export function familiesOf(examples: readonly Example[]): Example[][] {
  const familyOf = new Map<number, Example[]>();
  const families: Example[][] = [];
  for (const example of examples) {
    const family = familyOf.get(example.text) ?? [];
    if (family.push(example) === 1) families.push(family);
    for (const text of textsOf(example)) if (!familyOf.has(text)) familyOf.set(text, family);
  }
  return families;
}

/** Families are shuffled whole, so that a batch needs an original only once for all its pairs. */
export function shuffledByFamily(examples: readonly Example[], seed: string): Example[] {
  return new Random(seed).shuffled(familiesOf(examples)).flat();
}

export function tokensIn({ texts }: Pick<ExampleSet, "texts">): number {
  return sum(texts.map(({ length }) => length));
}

/** Runs of a family's examples, each with at most `limit` tokens in its distinct texts. */
function piecesOf({ texts, examples }: ExampleSet, limit: number): { examples: Example[]; tokens: number }[] {
  const pieces: { examples: Example[]; tokens: number }[] = [];
  const held = new Set<number>();
  const added = (example: Example): number => sum(textsOf(example).map((at) => (held.has(at) ? 0 : texts[at]!.length)));
  for (const example of examples) {
    if ((pieces.at(-1)?.tokens ?? Infinity) + added(example) > limit) {
      pieces.push({ examples: [], tokens: 0 });
      held.clear();
    }
    pieces.at(-1)!.tokens += added(example);
    pieces.at(-1)!.examples.push(example);
    for (const text of textsOf(example)) held.add(text);
  }
  return pieces;
}

function callOf({ texts, examples }: ExampleSet, seed: string): Call {
  const used = [...new Set(examples.flatMap(textsOf))];
  const places = new Map(used.map((text, place) => [text, place]));
  return {
    texts: used.map((text) => texts[text]!),
    seeds: used.map((text) => `${seed} ${text}`),
    examples: examples.map(({ text, worse = -1, target }) => {
      return { text: places.get(text)!, worse: places.get(worse), target };
    }),
  };
}

/** For each device, its calls. The devices get about as many tokens each. */
export function planCalls({ texts, examples }: ExampleSet, devices: number, sizes: CallSizes, seed: string): Call[][] {
  const pieces = familiesOf(examples).flatMap((family) => piecesOf({ texts, examples: family }, sizes.most));
  const shares = Array.from({ length: devices }, () => ({ pieces: [] as typeof pieces, tokens: 0 }));
  for (const piece of pieces.sort((a, b) => b.tokens - a.tokens)) {
    const lightest = shares.reduce((best, share) => (share.tokens < best.tokens ? share : best));
    lightest.pieces.push(piece);
    lightest.tokens += piece.tokens;
  }
  return shares.map((share) =>
    packBatches(share.pieces, ({ tokens }) => tokens, sizes.usual).map((packed) =>
      callOf({ texts, examples: packed.flatMap((piece) => piece.examples) }, seed),
    ),
  );
}
