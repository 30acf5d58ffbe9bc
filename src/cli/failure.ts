/** Says why a command failed, and chooses its exit code. */
import { CommanderError } from "commander";
import { ConfigError, errorCode, Interrupted, messageOf, UserError } from "../util/errors.ts";
import { printable } from "./printable.ts";

const IN_THE_WAY = "A file is where a folder should be, or the reverse. Move it, or give another path.";
const NOT_ALLOWED = "Check its permissions, or give another path.";
const SYSTEM_ADVICE: Record<string, string> = {
  ENOTDIR: IN_THE_WAY,
  EISDIR: IN_THE_WAY,
  EEXIST: IN_THE_WAY,
  EACCES: NOT_ALLOWED,
  EPERM: NOT_ALLOWED,
  EROFS: NOT_ALLOWED,
};

function explain(error: unknown): string {
  const message = messageOf(error);
  if (error instanceof Interrupted) return message;
  if (/no space left on device|disk quota exceeded/i.test(message))
    return `error: The disk is full. Make room ("corpusmith gc" may help), and run again to resume. ${message}`;
  if (error instanceof UserError) return `error: ${message}`;
  // An error from the system is no bug of ours.
  if ((error as NodeJS.ErrnoException | undefined)?.syscall !== undefined)
    return `error: ${message}. ${SYSTEM_ADVICE[errorCode(error)!] ?? ""}`.trimEnd();
  return `This is a bug in corpusmith. Please report it.\n${(error as Error)?.stack ?? error}`;
}

export function reportFailure(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  // A message may quote an id, or the name of a column or a file.
  console.error(printable(explain(error)));
  if (error instanceof Interrupted) return 130;
  return error instanceof ConfigError ? 2 : 1;
}
