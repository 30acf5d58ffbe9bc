/** Creates a batch job exactly once, though no provider takes an idempotency key. */
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { backOff, UnreachableError } from "../remote/http.ts";
import { isLoopback, ProviderError } from "./connection.ts";
import { forgetJob, type Job, jobFile, readJobs, saveJob } from "./jobs.ts";
import { connect } from "./protocols/connect.ts";
import { statusMayPass } from "./protocols/protocol.ts";

const MAX_ATTEMPTS = 6;
/** How long a job may take to be listed, after the request that creates it. */
const LISTING_LAG_MS = { remote: 60_000, loopback: 1000 };

/** Looks for the job that an unanswered request may have made, and records its id. Returns whether there is one. */
export async function recoverJob(workDir: string, job: Job): Promise<boolean> {
  if (!job.askedAt) return false;
  const { batch, connection } = connect(job.model);
  const lag = LISTING_LAG_MS[isLoopback(connection.url) ? "loopback" : "remote"];
  const taken = new Set([...readJobs(workDir).map(({ id }) => id), ...(job.strangers ?? [])]);
  // Counted from now, not from when we asked: the request may have been on its way until a moment ago.
  for (const began = Date.now(); ; await sleep(lag / 4)) {
    const isLastLook = Date.now() - began >= lag;
    job.id = (await batch.find(job)).find((id) => !taken.has(id));
    if (job.id) {
      saveJob(workDir, Object.assign(job, { state: "submitted", isUnconfirmed: batch.isUntagged }));
      rmSync(jobFile(workDir, job.tag, "jsonl"), { force: true });
    }
    if (job.id || isLastLook) return job.id !== undefined;
  }
}

/** Submits the job's request file. If it throws and the record is still there, the job may exist. */
export async function createJob(workDir: string, job: Job): Promise<void> {
  const { batch } = connect(job.model);
  const file = jobFile(workDir, job.tag, "jsonl");
  let mayExist = false;
  try {
    job.upload = await batch.upload(job, file);
    for (let attempt = 1; !job.id; attempt++) {
      saveJob(workDir, Object.assign(job, { askedAt: new Date().toISOString() }));
      mayExist = true;
      try {
        job.id = await batch.create(job, file);
        if (!job.id) throw new UnreachableError("The provider gave the new job no id.");
        saveJob(workDir, Object.assign(job, { state: "submitted" }));
      } catch (error) {
        const status = error instanceof ProviderError ? error.status : undefined;
        if (job.id) throw error;
        const wasRefused = status !== undefined && status < 500 && status !== 408;
        if (!wasRefused && (await recoverJob(workDir, job))) return;
        mayExist = false;
        if (attempt === MAX_ATTEMPTS || !(status ? statusMayPass(status) : error instanceof UnreachableError))
          throw error;
        await backOff(attempt, (error as ProviderError).retryAfter);
      }
    }
  } finally {
    if (!mayExist) forgetJob(workDir, job);
    rmSync(file, { force: true });
  }
}
