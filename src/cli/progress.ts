/** Shows a run on standard error: a bar on a terminal, and plain lines anywhere else. */
import type { Run, RunEvent } from "../index.ts";
import { formatCost, formatCount, formatSeconds, plural } from "../util/units.ts";
import { cell, listCounts } from "./layout.ts";

const BAR_WIDTH = 20;
const REDRAW_MS = 100;
const PLAIN_LINE_MS = 10_000;

function summary({ step, report, partial }: Run): string {
  const rejected =
    report.rejected > 0 ? `, ${formatCount(report.rejected)} rejected (${listCounts(report.rejected_by_reason)})` : "";
  const pending = report.pending ? `, ${formatCount(report.pending)} pending` : "";
  const cost = report.cost > 0 ? `, ${formatCost(report.cost)}` : "";
  const lines = [
    `${step}: ${plural(report.kept, "row")}${rejected}${pending} in ${formatSeconds(report.seconds)}${cost}${partial ? " [partial]" : ""}`,
  ];
  return [...lines, ...report.notes.map((note) => `  ${cell(note)}`)].join("\n");
}

export function progressDisplay(stream: NodeJS.WriteStream): { onEvent(event: RunEvent): void; clear(): void } {
  const isTerminal = stream.isTTY && process.env.TERM !== "dumb";
  let began = 0;
  let shown = 0;
  const clear = (): void => void (isTerminal && stream.write("\r\x1b[K"));
  const say = (line: string): void => {
    clear();
    stream.write(`${line}\n`);
  };
  const draw = (line: string): void => void stream.write(`\r${line.slice(0, (stream.columns || 80) - 1)}\x1b[K`);

  const showProgress = (steps: string[], rows: number, share?: number): void => {
    const now = performance.now();
    if (now - shown < (isTerminal ? REDRAW_MS : PLAIN_LINE_MS)) return;
    shown = now;
    const seconds = (now - began) / 1000;
    const filled = Math.round((share ?? 0) * BAR_WIDTH);
    const parts = [
      share !== undefined &&
        `${isTerminal ? `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ` : ""}${Math.floor(share * 100)}%`,
      rows > 0 &&
        `${plural(rows, "row")}, ${rows < 10 * seconds ? (rows / seconds).toPrecision(2) : formatCount(rows / seconds)}/s`,
      share && `${formatSeconds((seconds * (1 - share)) / share)} left`,
    ].filter(Boolean);
    if (isTerminal) draw(`${parts.join("  ")}  ${steps.join(" + ")}`);
    else say(`${steps.join(" + ")}: ${parts.join(", ")}`);
  };

  const onEvent = (event: RunEvent): void => {
    if (event.type === "start") {
      began = shown = performance.now();
      if (isTerminal) draw(`${event.steps.join(" + ")} ...`);
    } else if (event.type === "progress") showProgress(event.steps, event.rows, event.share);
    else if (event.type === "message") say(`${event.step}: ${cell(event.message)}`);
    else if (event.type === "resumed")
      say(`${event.steps.join(" + ")}: resuming, with ${event.shardsDone} of ${event.shards} shards done`);
    else say(event.type === "done" ? summary(event.run) : `${event.run.step}: up to date`);
  };
  return { onEvent, clear };
}
