/** A project's batch jobs, as its users see them. Nothing here writes, so it works beside a run. */
import { type Job, readJobs } from "../llm/jobs.ts";
import { UserError } from "../util/errors.ts";
import { cancelOnSlurm } from "./cluster/task-status.ts";
import { type Pipeline, stepNamed } from "./pipeline.ts";

export interface JobStatus {
  step: string;
  /** Absent until the provider has answered. */
  id?: string;
  requests?: number;
  /** In the provider's words. */
  state: string;
  submitted?: string;
  /** Why the provider could not be asked. The state is then the last one known. */
  problem?: string;
}

const STATUS_TIMEOUT_SECONDS = 5;

function openJobs({ workDir }: Pipeline): Job[] {
  return readJobs(workDir).filter(({ isCollected }) => !isCollected);
}

async function statusOf(job: Job, ask?: (id: string, job: Job) => Promise<string>): Promise<JobStatus> {
  const { step, id, requests, state, askedAt: submitted } = job;
  try {
    return { step, id, requests, submitted, state: id && ask ? await ask(id, job) : state };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { step, id, requests, submitted, state, problem: error.message };
  }
}

/** The jobs that are still to be collected, with their states as their providers give them now. */
export function jobs(pipeline: Pipeline): Promise<JobStatus[]> {
  const ask = async (id: string, job: Job): Promise<string> => {
    const { connect } = await import("../llm/protocols/connect.ts");
    return (await connect({ ...job.model, timeout: STATUS_TIMEOUT_SECONDS }).batch.poll(id, job)).state;
  };
  return Promise.all(openJobs(pipeline).map((job) => statusOf(job, ask)));
}

/** Cancels the jobs of one step, or of all, on Slurm and with providers. The next run keeps what they finished. */
export async function cancel(pipeline: Pipeline, step?: string): Promise<JobStatus[]> {
  const all = openJobs(pipeline);
  if (step !== undefined && !all.some((job) => job.step === step)) stepNamed(pipeline, step);
  const tasks = (await cancelOnSlurm(pipeline, step)).map(({ stage, id }) => ({ step: stage, id, state: "cancelled" }));
  const { connect } = await import("../llm/protocols/connect.ts");
  const chosen = all.filter((job) => step === undefined || job.step === step);
  const ask = async (id: string, job: Job): Promise<string> => {
    if (job.isUnconfirmed)
      throw new UserError(
        "It was found after an interruption, and may be someone else's. Cancel it in the provider's console.",
      );
    const { batch } = connect(job.model);
    const { isOver, state } = await batch.poll(id, job);
    if (isOver) return state;
    await batch.cancel(id);
    return "cancelling";
  };
  const unknown = 'It is not known whether it was created. "corpusmith run --no-wait" finds out.';
  const cancelled = chosen.map(async (job) =>
    job.id ? statusOf(job, ask) : { ...(await statusOf(job)), problem: unknown },
  );
  return [...tasks, ...(await Promise.all(cancelled))];
}
