/** How the lengths of a pair's sides compare with what is usual for their two languages. */
import { quantile } from "../util/collections.ts";

/** Added to both widths, since the ratio of two short texts says little. */
const SHORT_TEXT_ALLOWANCE = 8;
/** How many pairs the prior belief, that both sides are equally wide, counts for. */
const PRIOR_PAIRS = 10;

/** The second side's usual width as a multiple of the first's, from the widths of some pairs. */
export function usualLengthRatio(widths: number[][]): number {
  if (widths.length === 0) return 1;
  return (
    quantile(
      widths.map(([first, second]) => second! / first!),
      0.5,
    ) **
    (widths.length / (widths.length + PRIOR_PAIRS))
  );
}

/** The log of how much longer the second side is than the first leads one to expect. */
export function lengthSkew(first: number, second: number, lengthRatio: number): number {
  return Math.log((second / lengthRatio + SHORT_TEXT_ALLOWANCE) / (first + SHORT_TEXT_ALLOWANCE));
}
