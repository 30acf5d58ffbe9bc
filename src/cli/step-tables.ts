/** Steps, jobs and estimates as text. */
import type { JobStatus, PlannedStep, StepProgress, StepStatus, TaskStatus } from "../index.ts";
import { formatCost, formatCount, formatSeconds, plural } from "../util/units.ts";
import { aligned, cell, listCounts } from "./layout.ts";

const PROMPT_LINES = 30;
const SHOWN_LOGS = 5;

export function jobTable(jobs: JobStatus[]): string {
  const rows = jobs.map(({ step, id = "", requests, state, submitted = "", problem = "" }) =>
    [step, id, requests ? formatCount(requests) : "", state, submitted, problem].map((text) => cell(text)),
  );
  return aligned([["step", "job", "requests", "state", "submitted", ""], ...rows]);
}

function taskTable(tasks: TaskStatus[]): string {
  const rows = tasks.map(({ step, phase, index, state, job = "" }) => [
    step,
    phase === "shards" ? `shard ${index}` : phase,
    state,
    job,
  ]);
  const logs = tasks.flatMap(({ log, log_end }) => (log_end === undefined ? [] : [`${log} ends:\n${quoted(log_end)}`]));
  return [aligned([["step", "task", "state", "job"], ...rows]), ...logs.slice(0, SHOWN_LOGS)].join("\n\n");
}

export function statusTable(steps: StepProgress[]): string {
  const count = (value?: number): string => (value === undefined ? "" : formatCount(value));
  const columns: Record<string, (step: StepStatus) => string> = {
    step: ({ step }) => step,
    uses: ({ uses }) => uses,
    state: ({ state, progress }) => (progress?.share ? `${state} ${Math.floor(100 * progress.share)}%` : state),
    "rows in": ({ rows_in }) => count(rows_in),
    kept: ({ kept }) => count(kept),
    rejected: ({ rejected }) => count(rejected),
    ...(steps.some(({ pending }) => pending) && { pending: ({ pending }) => count(pending) }),
    time: ({ seconds }) => (seconds === undefined ? "" : formatSeconds(seconds)),
    ...(steps.some(({ cost }) => cost) && { cost: ({ cost }) => (cost ? formatCost(cost) : "") }),
    reasons: ({ rejected_by_reason = {} }) => listCounts(rejected_by_reason),
  };
  const rows = steps.map((step) => Object.values(columns).map((value) => value(step)));
  const jobs = steps.flatMap((step) => step.jobs ?? []);
  const tasks = steps.flatMap((step) => step.tasks ?? []);
  return [
    aligned([Object.keys(columns), ...rows]),
    ...(jobs.length > 0 ? ["", jobTable(jobs)] : []),
    ...(tasks.length > 0 ? ["", taskTable(tasks)] : []),
    ...steps.flatMap(({ problem }) => problem ?? []),
  ].join("\n");
}

function quoted(text: string): string {
  const lines = text.split("\n");
  const cut =
    lines.length > PROMPT_LINES
      ? [...lines.slice(0, PROMPT_LINES / 2), "[...]", ...lines.slice(-PROMPT_LINES / 2)]
      : lines;
  return cut.map((line) => `  | ${cell(line, 600)}`).join("\n");
}

function estimateText({ step, estimate }: PlannedStep): string {
  if (!estimate)
    return `${step}: its prompts depend on steps that have not run. To see them, try a few rows first, with --limit.`;
  const { requests, input_tokens, max_output_tokens, input_cost, max_cost, prompts } = estimate;
  if (requests === 0) return `${step}: every reply is in the journal, so nothing would be sent.`;
  const output =
    max_output_tokens === undefined ? "no limit on output" : `at most ${formatCount(max_output_tokens)} of output`;
  const total = max_cost === undefined ? "and the output on top" : `and up to ${formatCost(max_cost)} with the output`;
  const cost =
    input_cost === undefined
      ? 'The price is not known: give it as "price".'
      : `Estimated cost: ${formatCost(input_cost)} for the input, ${total}.`;
  const summary = `${step}: ${plural(requests, "request")}, about ${formatCount(input_tokens)} input tokens, ${output}. ${cost}`;
  return [summary, ...prompts.map(quoted)].join("\n\n");
}

export function planText(steps: PlannedStep[]): string {
  const rows = steps.map(({ step, uses, state }) => [
    step,
    uses,
    state === "done" ? "up to date" : `would run (${state})`,
  ]);
  return [aligned(rows), ...steps.filter(({ paid, state }) => paid && state !== "done").map(estimateText)].join("\n\n");
}
