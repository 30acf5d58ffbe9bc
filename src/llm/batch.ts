/** Submits, follows and collects the batch jobs of one journal. Every stage can be repeated after a crash. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { UnreachableError } from "../remote/http.ts";
import { sum } from "../util/collections.ts";
import { errorCode, UserError } from "../util/errors.ts";
import { writeAtomically } from "../util/files.ts";
import type { Stop } from "../util/tasks.ts";
import { plural } from "../util/units.ts";
import { CAPPED_MAX_TOKENS } from "./budget.ts";
import { type ChatTask, failedReply, type Reply } from "./chat.ts";
import { ProviderError } from "./connection.ts";
import { createJob, recoverJob } from "./job-creation.ts";
import { forgetJob, idsOf, type Job, jobFile, readJobs, saveJob } from "./jobs.ts";
import { PartWriter, resultsIn } from "./parts.ts";
import { connect, placed } from "./protocols/connect.ts";
import { type JobState, statusMayPass, ticketOf, wireId } from "./protocols/protocol.ts";
import type { Sending } from "./sending.ts";

const POLL_MS = { first: 200, most: 60_000 };
const MAX_FAILED_POLLS = 10;
const QUEUE_IS_FULL = /token_limit_exceeded/;

function isNotFound(error: unknown): boolean {
  return error instanceof ProviderError && error.status === 404;
}

export class Batches {
  /** Jobs still to be collected, and whether a row waits for them. */
  private readonly open = new Map<Job, boolean>();
  private readonly underWay = new Set<string>();
  /** How many jobs lost each request. */
  private readonly losses = new Map<string, number>();
  private wasCancelled = false;
  private isOverBudget = false;
  private maxOpen: number;
  private maxTokens: number;
  private failedPolls = 0;

  constructor(private readonly sending: Sending) {
    const { model } = sending;
    this.maxOpen = model.parts === "together" ? Infinity : 1;
    this.maxTokens = model.tokens_per_part ?? Infinity;
  }

  /** Takes up the jobs of earlier runs, whatever mode the step has now, and collects those that are over. */
  async resume(): Promise<void> {
    const { workDir, journal } = this.sending;
    for (const job of readJobs(workDir).filter((each) => each.journal === journal)) {
      if (job.isCollected) this.countLosses(idsOf(workDir, job));
      else if (job.id || (await recoverJob(workDir, job))) this.follow(job);
      else forgetJob(workDir, job);
    }
    await this.poll();
  }

  private countLosses(ids: string[]): void {
    for (const id of ids) this.losses.set(id, (this.losses.get(id) ?? 0) + 1);
  }

  private follow(job: Job): void {
    const ids = idsOf(this.sending.workDir, job);
    for (const id of ids) this.underWay.add(id);
    this.open.set(job, ids.filter((id) => this.sending.backlog.expect(ticketOf(id)!)).length > 0);
  }

  private drop(job: Job, ids: string[]): void {
    for (const id of ids) this.underWay.delete(id);
    this.open.delete(job);
  }

  private get awaited(): number {
    return sum([...this.open.values()].map(Number));
  }

  /** The most that the jobs under way can still cost. */
  get committed(): number {
    return sum([...this.open].map(([{ reserved }, isAwaited]) => (isAwaited ? reserved : 0)));
  }

  /** The tasks that are in no job. */
  async *unsent(): AsyncGenerator<ChatTask> {
    const { backlog, budget } = this.sending;
    for await (const batch of backlog.tasks()) {
      for (const task of batch) {
        // It is set only now, so that setting or lifting a cap leaves the replies so far in use.
        if (budget) task.request.maxTokens ??= CAPPED_MAX_TOKENS;
        if (this.underWay.size === 0 || !this.underWay.has(wireId(task))) yield task;
      }
    }
  }

  async submit(): Promise<void> {
    const { workDir, name, journal, model, protocol, say, count } = this.sending;
    const parts = new PartWriter(this.sending, this.unsent());
    while (this.awaited < this.maxOpen && !this.wasCancelled) {
      const tag = `corpusmith-${Date.now()}-${randomUUID().slice(0, 8)}`;
      const part = await parts.write(jobFile(workDir, tag, "jsonl"), this.maxTokens, this.committed);
      this.isOverBudget = parts.isOverBudget;
      if (!part) return;
      const { ids, tokens, reserved } = part;
      writeAtomically(jobFile(workDir, tag, "ids"), ids.join("\n"), { durable: true });
      const reached = { ...placed(model), ...protocol.connection.pinned };
      const job: Job = {
        tag,
        step: name,
        journal,
        model: reached,
        requests: ids.length,
        tokens,
        reserved,
        state: "being created",
      };
      saveJob(workDir, job);
      try {
        await createJob(workDir, job);
      } catch (error) {
        if (!(error instanceof ProviderError)) throw error;
        if (error.status === 404)
          throw new UserError(`${error.message} If this server has no batch jobs, use "mode: online".`);
        if (error.status !== 429 || this.awaited === 0) throw error;
        // The provider's queue is full, so the rest wait for a job to end.
        this.maxOpen = this.awaited;
        return;
      }
      this.follow(job);
      count("jobs_submitted");
      say(`submitted ${plural(ids.length, "request")} as job ${job.id}`);
    }
  }

  /** Only the user may decide to pay for a job's rows again. */
  private impasse(job: Job, advice: string): UserError {
    const record = jobFile(this.sending.workDir, job.tag, "json");
    return new UserError(`${advice} or, to send its rows again, delete ${record}`);
  }

  /** Asks after every open job. Returns whether any ended. */
  private async poll(): Promise<boolean> {
    const { workDir, wait } = this.sending;
    const before = this.open.size;
    try {
      for (const job of [...this.open.keys()]) {
        const state = await connect(job.model)
          .batch.poll(job.id!, job)
          .catch((error: unknown) => {
            const unknown = `The provider does not know job ${job.id}. Use the key that submitted it`;
            throw isNotFound(error) ? this.impasse(job, unknown) : error;
          });
        if (state.state !== job.state) saveJob(workDir, Object.assign(job, { state: state.state }));
        if (state.isOver) await this.collect(job, state);
      }
      this.failedPolls = 0;
    } catch (error) {
      // A wait of hours should outlast a dropped connection.
      const isBroken = error instanceof UnreachableError || /^(UND_ERR|ECONNRESET)/.test(errorCode(error) ?? "");
      const mayPass = error instanceof ProviderError ? statusMayPass(error.status) : isBroken;
      if (!mayPass || !wait || ++this.failedPolls > MAX_FAILED_POLLS) throw error;
    }
    return this.open.size < before;
  }

  private async collect(job: Job, state: JobState): Promise<void> {
    const { workDir, backlog, model, say, count } = this.sending;
    const { batch, connection } = connect(job.model);
    const ids = idsOf(workDir, job);
    const missing = new Map<string, Reply | undefined>(ids.map((id) => [id, undefined]));
    let isOurs = !job.isUnconfirmed || state.results.length === 0;
    const gone = `The results of job ${job.id} cannot be found. Look for them at the provider`;
    if (state.hasSucceeded && state.results.length === 0) throw this.impasse(job, gone);
    for (const address of state.results) {
      const { body } = await connection.send(address, {}, batch.storage).catch((error: unknown) => {
        throw isNotFound(error) ? this.impasse(job, gone) : error;
      });
      for await (const results of resultsIn(batch, { name: `the results of job ${job.id}`, bytes: () => body })) {
        const writes = results.map(({ id, ticket, reply, mayPass }) => {
          if (!missing.has(id as string)) return undefined;
          isOurs = true;
          if (mayPass) return void missing.set(id as string, reply);
          missing.delete(id as string);
          return backlog.record(ticket!, { ...reply, isBatch: true });
        });
        await Promise.all(writes);
      }
    }
    if (!isOurs) return this.lookAgain(job, ids);

    const isFull = QUEUE_IS_FULL.test(state.failure ?? "");
    const hasFailed = state.failure !== undefined && missing.size === ids.length;
    const lost = state.wasCancelled || hasFailed ? [] : [...missing.keys()];
    const givenUp = lost.filter((each) => (this.losses.get(each) ?? 0) >= model.max_retries);
    const unanswered = failedReply(`Its job ended as "${state.state}" with no result for it.`);
    await Promise.all(givenUp.map((id) => backlog.record(ticketOf(id)!, missing.get(id) ?? unanswered)));
    backlog.flush();
    this.countLosses(lost);
    if (lost.length === 0) forgetJob(workDir, job);
    else {
      saveJob(workDir, Object.assign(job, { isCollected: true }));
      writeAtomically(jobFile(workDir, job.tag, "ids"), lost.join("\n"), { durable: true });
    }
    this.wasCancelled ||= state.wasCancelled === true && this.open.get(job) === true && missing.size > 0;
    this.drop(job, ids);
    count("jobs_collected");
    say(`job ${job.id} is ${state.state}, with ${plural(ids.length - missing.size, "result")} of ${ids.length}`);
    if (!hasFailed) return;
    if (!isFull || (job.requests === 1 && this.maxOpen === 1))
      throw new UserError(`Job ${job.id} failed: ${connection.withoutKey(state.failure!)}`);
    // Too many tokens were queued: first wait for the other jobs, and if there were none, make smaller ones.
    if (this.maxOpen === 1 || (this.maxOpen === Infinity && this.awaited === 0)) this.maxTokens = job.tokens / 2;
    this.maxOpen = Math.max(1, this.awaited);
  }

  private async lookAgain(job: Job, ids: string[]): Promise<void> {
    const { workDir } = this.sending;
    saveJob(workDir, Object.assign(job, { strangers: [...(job.strangers ?? []), job.id], id: undefined }));
    if (await recoverJob(workDir, job)) return;
    this.drop(job, ids);
    forgetJob(workDir, job);
  }

  /** Waits until a job ends, unless none is awaited or the run is not to wait. Returns whether one did. */
  async waitForOne(): Promise<boolean> {
    const { wait, say, signal } = this.sending;
    if (!wait || this.awaited === 0) return false;
    say(`waiting for ${plural(this.awaited, "job")}. You can stop this at any time: the next run collects them.`);
    for (let pause = POLL_MS.first; ; pause = Math.min(POLL_MS.most, pause * 1.3)) {
      await sleep(pause, undefined, { signal });
      if (await this.poll()) return true;
    }
  }

  /** Why tasks are left, if any are. */
  get stop(): Stop | undefined {
    if (this.awaited > 0)
      return {
        why: `Waiting for ${plural(this.awaited, "batch job")}. Run again to collect the results.`,
        isUnderWay: true,
      };
    if (this.wasCancelled) return { why: "A batch job was cancelled. The next run submits its rows again." };
    return this.isOverBudget ? this.sending.budget?.stop : undefined;
  }
}
