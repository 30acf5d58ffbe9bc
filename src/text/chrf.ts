const MAX_ORDER = 6;
const BETA = 2;

/** chrF from 0 to 100, as sacreBLEU gives it for one sentence: character n-grams, without spaces, with recall weighted twice. */
export function chrf(candidate: string, reference: string): number {
  const sides = [candidate, reference].map((text) =>
    Array.from(text.replace(/\p{White_Space}/gu, ""), (letter) => letter.codePointAt(0)!),
  );
  // Each n-gram is numbered from the number of its first n - 1 characters, so no strings are made.
  const grams = sides.map((letters) => new Int32Array(letters.length));
  let [precision, recall, orders] = [0, 0, 0];
  for (let order = 1; order <= Math.min(MAX_ORDER, sides[0]!.length, sides[1]!.length); order++) {
    const numbers = new Map<number, number>();
    const unmatched: number[] = [];
    let matches = 0;
    sides.forEach((letters, side) => {
      for (let start = 0; start + order <= letters.length; start++) {
        const key = grams[side]![start]! + (sides[0]!.length + sides[1]!.length) * letters[start + order - 1]!;
        let number = numbers.get(key);
        if (number === undefined) {
          number = unmatched.push(0) - 1;
          numbers.set(key, number);
        }
        grams[side]![start] = number;
        if (side === 0) unmatched[number]!++;
        else if (unmatched[number]!-- > 0) matches++;
      }
    });
    precision += matches / (sides[0]!.length - order + 1);
    recall += matches / (sides[1]!.length - order + 1);
    orders++;
  }
  return precision > 0 ? (100 * (1 + BETA ** 2) * precision * recall) / (orders * (BETA ** 2 * precision + recall)) : 0;
}
