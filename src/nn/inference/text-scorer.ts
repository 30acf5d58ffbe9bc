export interface Candidate {
  text: string;
  /** What it is compared with, or conditioned on. */
  reference?: string;
}

export interface Unscored {
  reason: string;
  detail: string;
}

/** Higher is better. `isLong` marks a text that the rule for long texts applied to. */
export type Scored = { score: number; isLong?: boolean } | Unscored;

export interface TextScorer {
  /** A candidate's score does not depend on the others, beyond rounding. */
  score(candidates: readonly Candidate[]): Promise<Scored[]>;
  close(): Promise<void>;
}

export function isUnscored(result: object): result is Unscored {
  return "reason" in result;
}

export function tooLong(maxTokens: number): Unscored {
  return { reason: "too_long", detail: `It has more than ${maxTokens} tokens.` };
}
