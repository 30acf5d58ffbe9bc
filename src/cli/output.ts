/** What the commands share. Results go to standard output, all else to standard error. */
import { once } from "node:events";
import { stringify } from "lossless-json";

export interface Options {
  config?: string;
  json?: boolean;
  dryRun?: boolean;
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
  console.log(options.json ? stringify(result, null, 2) : text());
}

export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}
