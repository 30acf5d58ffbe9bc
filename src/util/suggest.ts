/** Edits between two words, counting a swap of neighbours as one. */
function editDistance(a: string, b: string): number {
  let before: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const current = [i];
    for (let j = 1; j <= b.length; j++) {
      const substitution = previous[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? before[j - 2]! + 1 : Infinity;
      current[j] = Math.min(previous[j]! + 1, current[j - 1]! + 1, substitution, swap);
    }
    [before, previous] = [previous, current];
  }
  return previous[b.length]!;
}

/** A sentence that offers the nearest of `choices`, or lists them when none is near. */
export function suggest(typed: string, choices: readonly string[]): string {
  if (choices.length === 0) return "";
  const word = typed.toLowerCase();
  const distanceTo = (choice: string): number => {
    const edits = editDistance(word, choice.toLowerCase());
    return word.length >= 3 && (choice.startsWith(word) || word.startsWith(choice)) ? Math.min(edits, 1.5) : edits;
  };
  const nearest = choices.reduce((best, choice) => (distanceTo(choice) < distanceTo(best) ? choice : best));
  return distanceTo(nearest) <= Math.max(1.5, word.length / 3)
    ? `Did you mean "${nearest}"?`
    : `Choose from: ${choices.join(", ")}.`;
}
