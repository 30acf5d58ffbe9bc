/** The local executor: the main thread and its workers each take the next free shard until none is left. */
import { pathToFileURL } from "node:url";
import { parentPort, threadId, type Worker } from "node:worker_threads";
import { Database, type DatabaseOptions } from "../sql/database.ts";
import { messageOf, SettingError, UserError } from "../util/errors.ts";
import { packagePath } from "../util/files.ts";
import { startThread } from "../util/start-thread.ts";
import { type Pass, processShard, type StartedStep, startStep } from "./shard.ts";
import type { Registry, TableStep } from "./step.ts";
import { StepFailure } from "./step-failure.ts";

/** Shards of a pass, or inputs for a step's task. */
type Work = { pass: Pass; items: number[] } | { uses: string; items: unknown[] };
type Listener = (index: number, result: unknown) => void;

type Job = Work & {
  /** Shared by all threads: how many of the items have been taken. */
  taken: Int32Array;
  database: DatabaseOptions;
};

interface Failure {
  step?: string;
  message: string;
  stack?: string;
  isUsers: boolean;
  path?: SettingError["path"];
}

type Reply = { index: number; result: unknown } | { finished: true; failure?: Failure };

async function takeItems(registry: Registry, database: Database, job: Job, onResult: Listener): Promise<void> {
  const { items, taken } = job;
  const steps: StartedStep[] = [];
  const work = async (index: number): Promise<unknown> => {
    if ("uses" in job) return (registry.get(job.uses) as TableStep<unknown, unknown>).task!(items[index] as never);
    for (const step of job.pass.steps.slice(steps.length))
      steps.push(await startStep(registry, job.pass.workDir, step));
    return processShard(database, job.pass, steps, job.items[index]!);
  };
  try {
    for (let next = Atomics.add(taken, 0, 1); next < items.length; next = Atomics.add(taken, 0, 1))
      onResult(next, await work(next));
  } catch (error) {
    Atomics.store(taken, 0, items.length);
    throw error;
  }
}

function describeFailure(error: unknown): Failure {
  const cause = error instanceof StepFailure ? error.cause : error;
  return {
    step: error instanceof StepFailure ? error.step : undefined,
    message: messageOf(cause),
    stack: (cause as Error | undefined)?.stack,
    isUsers: cause instanceof UserError,
    path: cause instanceof SettingError ? cause.path : undefined,
  };
}

function reviveFailure({ step, message, stack, isUsers, path }: Failure): Error {
  let cause: Error = Object.assign(new Error(message), { stack });
  if (isUsers) cause = path ? new SettingError(path, message) : new UserError(message);
  return step ? new StepFailure(step, cause) : cause;
}

/** The body of a worker thread. */
export function serveShards(registry: Registry): void {
  const reply = (message: Reply): void => parentPort!.postMessage(message);
  let database: Promise<Database> | undefined;
  parentPort!.on("message", async (job: Job | Pick<Job, "database"> | "close") => {
    if (job === "close") {
      (await database)?.close();
      return parentPort!.close();
    }
    database ??= Database.open({ ...job.database, threads: 1, spillDir: `${job.database.spillDir}-${threadId}` });
    if (!("items" in job)) return;
    try {
      await takeItems(registry, await database, job, (index, result) => reply({ index, result }));
      reply({ finished: true });
    } catch (error) {
      reply({ finished: true, failure: describeFailure(error) });
    }
  });
}

export class ThreadPool {
  private readonly workers: { thread: Worker; died: Promise<never> }[] = [];

  constructor(
    private readonly registry: Registry,
    private readonly options: DatabaseOptions,
    private readonly signal?: AbortSignal,
  ) {}

  /** Starts workers for this many shards now, so that they are ready when the shards are. */
  warm(shards: number): void {
    while (this.workers.length < Math.min(shards, this.options.threads) - 1) {
      const thread = startThread(pathToFileURL(packagePath("dist", "worker.js")));
      const died = new Promise<never>((_, reject) => {
        thread.once("error", reject).once("exit", () => reject(new UserError("A worker thread exited early.")));
      });
      died.catch(() => {});
      thread.postMessage({ database: this.options });
      this.workers.push({ thread, died });
    }
  }

  async run<Result>(database: Database, work: Work, onResult: (index: number, result: Result) => void): Promise<void> {
    this.warm(work.items.length);
    const job: Job = { ...work, taken: new Int32Array(new SharedArrayBuffer(4)), database: this.options };
    const onWorker = (thread: Worker): Promise<void> =>
      new Promise((resolve, reject) => {
        const listen = (reply: Reply): void => {
          if ("index" in reply) {
            onResult(reply.index, reply.result as Result);
            return;
          }
          thread.off("message", listen);
          if (reply.failure) reject(reviveFailure(reply.failure));
          else resolve();
        };
        thread.on("message", listen).postMessage(job);
      });
    const takeRest = (): number => Atomics.store(job.taken, 0, work.items.length);
    this.signal?.throwIfAborted();
    this.signal?.addEventListener("abort", takeRest);
    const helping = this.workers.slice(0, Math.max(0, work.items.length - 1));
    const lanes = await Promise.allSettled([
      ...helping.map(({ thread, died }) => Promise.race([onWorker(thread), died])),
      database.onOneThread(() => takeItems(this.registry, database, job, onResult as Listener)),
    ]);
    this.signal?.removeEventListener("abort", takeRest);
    this.signal?.throwIfAborted();
    for (const lane of lanes) if (lane.status === "rejected") throw lane.reason;
  }

  async close(): Promise<void> {
    for (const { thread } of this.workers) thread.postMessage("close");
    await Promise.allSettled(this.workers.map(({ died }) => died));
  }
}
