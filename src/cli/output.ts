/** What the commands share. Results go to standard output, all else to standard error. */
import { stringify } from "lossless-json";
import { printable } from "./printable.ts";

export interface Options {
  config?: string;
  json?: boolean;
  dryRun?: boolean;
  journal?: boolean;
  limit?: number;
  threads?: number;
  refresh?: boolean;
  retryFailed?: boolean;
  wait?: boolean;
  round?: string;
  on?: "local" | "slurm";
  rejected?: boolean;
  rows?: number;
  column?: string;
  port?: number;
}

export const onWarning = (message: string): void => console.error(`note: ${message}`);

export function print(options: Options, result: unknown, text: () => string): void {
  console.log(options.json ? stringify(result, null, 2) : printable(text()));
}

/** False once the reader has gone, as "head" does when it has enough. */
export function write(text: string): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
}
