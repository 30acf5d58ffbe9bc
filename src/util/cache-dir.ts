import { homedir } from "node:os";
import { join } from "node:path";

/** Where all of a user's projects share what can be fetched or made again. */
export function cacheDir(): string {
  return process.env.CORPUSMITH_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "corpusmith");
}
