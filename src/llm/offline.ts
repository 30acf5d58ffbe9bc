/** Request files for a runner of the user's own, such as vLLM's run-batch, and its results read back. */
import { createReadStream, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Stop } from "../util/tasks.ts";
import type { ChatTask } from "./chat.ts";
import { PartWriter, resultsIn } from "./parts.ts";
import type { Sending } from "./sending.ts";

function filesOf({ workDir, name }: Sending, kind: string): string[] {
  const pattern = new RegExp(`^${name}_${kind}.*\\.jsonl$`);
  return (existsSync(workDir) ? readdirSync(workDir) : [])
    .filter((file) => pattern.test(file))
    .sort()
    .map((file) => join(workDir, file));
}

export async function readResultFiles(sending: Sending): Promise<void> {
  const { protocol, backlog, count } = sending;
  const failures: Parameters<typeof backlog.record>[] = [];
  for (const path of filesOf(sending, "results")) {
    for await (const results of resultsIn(protocol.batch, { name: path, bytes: () => createReadStream(path) })) {
      const writes: Promise<void>[] = [];
      for (const { ticket, reply } of results) {
        if (!ticket) count("results_with_unknown_id");
        // A request that failed in one file may have its reply in a later one.
        else if (reply.fault?.reason === "request_failed") failures.push([ticket, reply]);
        else {
          backlog.expect(ticket);
          writes.push(backlog.record(ticket, { ...reply, isBatch: true }));
        }
      }
      await Promise.all(writes);
      backlog.flush();
    }
  }
  await Promise.all(failures.map((failure) => backlog.record(...failure)));
}

export async function writeRequestFiles(sending: Sending, tasks: AsyncIterator<ChatTask>): Promise<Stop | undefined> {
  const { workDir, name, model, budget } = sending;
  for (const path of filesOf(sending, "requests(_part_\\d+)?(?=\\.jsonl$)")) rmSync(path);
  const parts = new PartWriter(sending, tasks);
  let [files, committed] = [0, 0];
  for (; ; files++) {
    const path = join(workDir, `${name}_requests${files > 0 ? `_part_${files + 1}` : ""}.jsonl`);
    const part = await parts.write(path, model.tokens_per_part ?? Infinity, committed);
    if (!part) break;
    committed += part.reserved;
  }
  if (files === 0) return parts.isOverBudget ? budget?.stop : undefined;
  const written = join(workDir, `${name}_requests${files > 1 ? "*" : ""}.jsonl`);
  return {
    why: `The requests are in ${written}. Put their results beside them as ${name}_results*.jsonl, and run again.`,
    isUnderWay: true,
  };
}
