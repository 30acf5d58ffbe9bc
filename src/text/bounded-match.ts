/** Runs a user's regular expression, and stops one that backtracks without end. */
import { createContext, Script } from "node:vm";
import { errorCode, UserError } from "../util/errors.ts";

const LIMIT_SECONDS = 5;
/** A watchdog costs more than most matches, so one that cannot take more steps than this goes without. */
const SAFE_STEPS = 1e10;

let watched: { script: Script; context: { match?: () => unknown } } | undefined;

/** The power of the text's length that bounds the steps of a search. A group that repeats has no such bound. */
function degreeOf({ source }: RegExp): number {
  const bare = source.replace(/\\[pPu]\{[^}]*\}|\\[^\dk]|\[(?:\\.|[^\]\\])*\]/g, "x");
  const choices = bare.replace(/\(\?|[*+}]\?/g, "").match(/[?|]/g)?.length ?? 0;
  if (/\)[*+{]|\\/.test(bare) || choices > 8) return Infinity;
  return 1 + (bare.match(/[*+{]/g)?.length ?? 0);
}

/** `match` uses `pattern`, which the user wrote as `written`. */
export function bounded<T>(pattern: RegExp, written: string, match: (text: string) => T): (text: string) => T {
  const safeLength = SAFE_STEPS ** (1 / degreeOf(pattern));
  return (text) => {
    if (text.length <= safeLength) return match(text);
    watched ??= { script: new Script("match()"), context: createContext({}) };
    watched.context.match = () => match(text);
    try {
      return watched.script.runInContext(watched.context, { timeout: 1000 * LIMIT_SECONDS }) as T;
    } catch (error) {
      if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      throw new UserError(
        `the pattern ${written} ran for ${LIMIT_SECONDS} seconds on one reply. Look for a repeat within a repeat, as in (\\w+\\s*)+. The replies are kept.`,
      );
    }
  };
}
