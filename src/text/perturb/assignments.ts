/** Deals out what a model is to do to each text, so that the whole corpus is balanced. */
import type { Random } from "../../util/random.ts";
import type { Severity } from "./catalogue.ts";

export interface Assignment {
  operations: string[];
  severity: Severity;
  /** The most operations that the text could have got. */
  most: number;
}

/**
 * Always takes what has been dealt least, so the counts of operations differ by one at most, and so do those of severities.
 * Among equals it takes the operation that has met the others, and the severity, least often. Chance decides the rest.
 */
export class Dealer {
  private readonly dealt = new Map<string, number>();

  constructor(
    private readonly operations: readonly string[],
    private readonly severities: readonly Severity[],
  ) {}

  private count(...what: (string | number)[]): number {
    return this.dealt.get(what.join()) ?? 0;
  }

  /** Takes note of an assignment, so that later ones make up for it. */
  add({ operations, severity, most }: Assignment): void {
    const bump = (...what: (string | number)[]): void => void this.dealt.set(what.join(), this.count(...what) + 1);
    bump("edits", most, operations.length);
    bump("severity", severity);
    for (const operation of operations) {
      bump("operation", operation);
      bump("at", operation, severity);
      for (const other of operations) bump("pair", operation, other);
    }
  }

  /** `given` fixes the first operation and the severity. */
  deal(most: number, random: Random, given?: { operation: string; severity: Severity }): Assignment {
    const least = <T>(choices: readonly T[], ...measures: ((choice: T) => number)[]): T => {
      let left = choices;
      for (const measure of measures) {
        const values = left.map(measure);
        const lowest = Math.min(...values);
        left = left.filter((_, index) => values[index] === lowest);
      }
      return random.pick(left)!;
    };
    const sizes = Array.from({ length: Math.min(most, this.operations.length) }, (_, index) => index + 1);
    const size = least(sizes, (each) => this.count("edits", most, each));
    const severity = given?.severity ?? least(this.severities, (each) => this.count("severity", each));
    const operations = given ? [given.operation] : [];
    while (operations.length < size) {
      operations.push(
        least(
          this.operations.filter((each) => !operations.includes(each)),
          (each) => this.count("operation", each),
          (each) => operations.reduce((met, other) => met + this.count("pair", each, other), 0),
          (each) => this.count("at", each, severity),
        ),
      );
    }
    const assignment = { operations, severity, most };
    this.add(assignment);
    return assignment;
  }
}
