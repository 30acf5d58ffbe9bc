/** A replica in a thread of its own, since a call blocks the thread that makes it. This file is the thread's entry too. */
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { messageOf, UserError } from "../../util/errors.ts";
import { startThread } from "../../util/start-thread.ts";
import { Replica, type ReplicaSetup, type ReplicaWork } from "./replica.ts";

type Request = [method: keyof ReplicaWork, operands: unknown[]];
type Reply = { result?: unknown; failure?: string; isUsers?: boolean };

/** It takes one request at a time. */
export function replicaInThread(replicaSetup: ReplicaSetup): ReplicaWork {
  const thread = startThread(new URL(import.meta.url), { replicaSetup });
  let crash: unknown;
  thread.on("error", (error) => {
    crash = error;
  });
  const ask = async <Result>(...request: Request): Promise<Result> => {
    if (crash) throw crash;
    thread.postMessage(request);
    const [{ result, failure, isUsers }] = (await once(thread, "message")) as [Reply];
    if (failure !== undefined) throw new (isUsers ? UserError : Error)(failure);
    return result as Result;
  };
  return {
    run: (...operands) => ask("run", operands),
    pool: (...operands) => ask("pool", operands),
    update: (...operands) => ask("update", operands),
    close: () => ask<void>("close", []).finally(() => thread.terminate()),
  };
}

if (workerData?.replicaSetup) {
  let replica: Promise<Replica> | undefined;
  parentPort!.on("message", async ([method, operands]: Request) => {
    try {
      replica ??= Replica.open(workerData.replicaSetup);
      const opened = await replica;
      parentPort!.postMessage({ result: await Reflect.apply(opened[method], opened, operands) } satisfies Reply);
    } catch (error) {
      parentPort!.postMessage({ failure: messageOf(error), isUsers: error instanceof UserError } satisfies Reply);
    }
  });
}
