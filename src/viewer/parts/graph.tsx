/** The pipeline: a line for each step, joined by rails as commits are in a log. */
import type { VNode } from "preact";
import type { StepOutline } from "../../index.ts";
import { sum } from "../../util/collections.ts";
import { formatCost, formatCount, formatSeconds } from "../../util/units.ts";
import { percent } from "./format.ts";

/** In pixels. The style sheet gives a line the same height. */
const [LINE, LANE] = [58, 16];
const SHOWN_REASONS = 4;

/** A step holds its lane until the last step that reads it, which may then take it over. */
function lanesOf(steps: Pick<StepOutline, "step" | "inputs">[]): number[] {
  const heldUntil: number[] = [];
  const lanes: number[] = [];
  for (const [index, { step, inputs }] of steps.entries()) {
    const own = inputs.map((name) => lanes[steps.findIndex((other) => other.step === name)]!);
    const isFree = (lane: number): boolean =>
      (heldUntil[lane] ?? -1) < index || (heldUntil[lane] === index && own.includes(lane));
    const lane = [...heldUntil.keys(), heldUntil.length].find(isFree)!;
    heldUntil[lane] = Math.max(
      index,
      steps.findLastIndex((other) => other.inputs.includes(step)),
    );
    lanes.push(lane);
  }
  return lanes;
}

function Rails({ steps }: { steps: StepOutline[] }): VNode {
  const lanes = lanesOf(steps);
  const [x, y] = [
    (index: number): number => (lanes[index]! + 0.5) * LANE,
    (index: number): number => (index + 0.5) * LINE,
  ];
  const rails = steps.flatMap(({ inputs }, to) =>
    inputs.map((name, place) => {
      const from = steps.findIndex(({ step }) => step === name);
      const bend = y(to) - LINE * 0.6;
      const d = `M${x(from)} ${y(from)}V${bend}C${x(from)} ${y(to) - 12} ${x(to)} ${bend + 8} ${x(to)} ${y(to)}`;
      return <path d={d} class={place > 0 ? "rail aside" : "rail"} />;
    }),
  );
  return (
    <svg
      width={(Math.max(...lanes) + 1) * LANE}
      height={steps.length * LINE}
      role="img"
      aria-label="How the steps join"
    >
      {rails}
      {steps.map(({ state }, index) => (
        <circle cx={x(index)} cy={y(index)} r="5.5" class={`node ${state}`} />
      ))}
    </svg>
  );
}

type Link = (step: string, reason?: string) => string;

function Flow({ step }: { step: StepOutline }): VNode {
  const { state, progress, kept, rejected = 0, pending = 0 } = step;
  if (state === "running") {
    const done = [
      progress?.share && percent(progress.share, 1),
      progress?.rows && `${formatCount(progress.rows)} rows`,
    ];
    return (
      <div>
        <span>{["running", ...done.filter(Boolean)].join(" · ")}</span>
        <progress value={progress?.share} />
      </div>
    );
  }
  if (kept === undefined) return <div class="quiet">not run yet</div>;
  const all = kept + rejected + pending;
  return (
    <div>
      <span>
        <b>{formatCount(kept)}</b> <span class="quiet">{kept === 1 ? "row" : "rows"}</span>
        {rejected > 0 && <span class="loss"> −{formatCount(rejected)}</span>}
        {pending > 0 && <span class="quiet"> · {formatCount(pending)} pending</span>}
      </span>
      <div class="bar" title={`${percent(kept, all)} kept`}>
        {Object.entries({ kept, rejected, pending }).map(
          ([fate, rows]) => rows > 0 && <i class={fate} style={{ flexGrow: rows }} />,
        )}
      </div>
    </div>
  );
}

function Line({ step, link }: { step: StepOutline; link?: Link }): VNode {
  const reasons = Object.entries(step.rejected_by_reason ?? {}).sort((a, b) => b[1] - a[1]);
  const more = link ? reasons.splice(SHOWN_REASONS) : [];
  return (
    <div class="line" data-step={step.step}>
      <a class="name" href={link?.(step.step)}>
        <b>{step.step}</b>
        <small>
          {step.uses}
          {["partial", "stale", "damaged"].includes(step.state) && <em class={step.state}> · {step.state}</em>}
        </small>
      </a>
      <Flow step={step} />
      <div class="reasons">
        {reasons.map(([reason, rows]) => (
          <a class="chip" href={link?.(step.step, reason)}>
            {reason} <b>{formatCount(rows)}</b>
          </a>
        ))}
        {more.length > 0 && (
          <a class="chip" href={link?.(step.step, "")}>
            {more.length} more
          </a>
        )}
      </div>
      <div class="spent">
        {step.seconds !== undefined && formatSeconds(step.seconds)}
        {!!step.cost && <small>{formatCost(step.cost)}</small>}
      </div>
    </div>
  );
}

export function Graph({ steps, link }: { steps: StepOutline[]; link?: Link }): VNode {
  return (
    <div class="graph card">
      <Rails steps={steps} />
      <div class="lines">
        {steps.map((step) => (
          <Line key={step.step} step={step} link={link} />
        ))}
      </div>
    </div>
  );
}

function Tiles({ figures }: { figures: Record<string, string> }): VNode {
  return (
    <div class="tiles">
      {Object.entries(figures).map(([name, value]) => (
        <div class="card">
          <small>{name}</small>
          <b>{value}</b>
        </div>
      ))}
    </div>
  );
}

export function Totals({ steps }: { steps: StepOutline[] }): VNode {
  const total = (key: "rows_in" | "kept" | "rejected" | "seconds" | "cost", uses?: string): number =>
    sum(steps.map((step) => (!uses || step.uses === uses ? (step[key] ?? 0) : 0)));
  const figures = {
    "Steps done": `${steps.filter(({ state }) => state === "done").length} of ${steps.length}`,
    "Rows read": formatCount(total("rows_in", "read")),
    Rejected: formatCount(total("rejected")),
    Exported: formatCount(total("kept", "export")),
    Time: formatSeconds(total("seconds")),
    Cost: formatCost(total("cost")),
  };
  return <Tiles figures={figures} />;
}
