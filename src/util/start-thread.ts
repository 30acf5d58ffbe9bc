import { getCompileCacheDir } from "node:module";
import { Worker } from "node:worker_threads";

/** A thread inherits its process's flags, and with `--input-type` among them, Node refuses to start from a file. */
export function startThread(entry: URL, workerData?: unknown): Worker {
  const source = `import ${JSON.stringify(entry.href)};`;
  const env = { NODE_COMPILE_CACHE: getCompileCacheDir() ?? "", ...process.env };
  return new Worker(new URL(`data:text/javascript,${encodeURIComponent(source)}`), { workerData, env });
}
