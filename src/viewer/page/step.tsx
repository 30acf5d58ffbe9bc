/** A step's page: its figures, and a tab for each view that it has. */
import type { FunctionComponent, VNode } from "preact";
import type { ViewName } from "../../index.ts";
import { formatCost, formatCount, formatSeconds } from "../../util/units.ts";
import { TrainingCharts } from "../parts/charts.tsx";
import { Fields } from "../parts/row-card.tsx";
import { FigureTable } from "../parts/tables.tsx";
import { Answered, useAnswer } from "./answers.tsx";
import { Distribution } from "./distribution.tsx";
import { Influence } from "./influence.tsx";
import { linkTo, type ViewProps } from "./route.ts";
import { Edits, Rows } from "./rows.tsx";

const WARNINGS: Record<string, string> = {
  stale: 'This is out of date: these are the rows of its last run. "corpusmith run" brings it up to date.',
  partial: "This run was cut short by a limit, a cost cap or pending jobs.",
  damaged: 'Its stored rows are damaged. "corpusmith run" makes them again.',
};

function Training({ step }: ViewProps): VNode {
  return (
    <Answered asked={useAnswer("curves", { step: step.step }, step.run)}>
      {(curves) => <TrainingCharts curves={curves} />}
    </Answered>
  );
}

function Evaluation({ step }: ViewProps): VNode {
  return (
    <Answered asked={useAnswer("figures", { step: step.step }, step.run)}>
      {(figures) => <FigureTable figures={figures} />}
    </Answered>
  );
}

function Report({ step }: ViewProps): VNode {
  const sections = {
    Notes: (step.notes ?? []).map((note, index): [string, unknown] => [`${index + 1}`, note]),
    Findings: Object.entries(step.findings ?? {}),
    Counts: Object.entries(step.counts ?? {}),
    Files: step.files.map((path, index): [string, unknown] => [`${index + 1}`, path]),
    Columns: step.columns.map(({ name, type }): [string, unknown] => [name, type]),
  };
  return (
    <>
      {Object.entries(sections)
        .filter(([, fields]) => fields.length > 0)
        .map(([title, fields]) => (
          <section class="card">
            <h3>{title}</h3>
            <Fields fields={fields} />
          </section>
        ))}
    </>
  );
}

const VIEWS: Record<ViewName | "report", FunctionComponent<ViewProps>> = {
  rows: Rows,
  rejects: Rows,
  edits: Edits,
  distribution: Distribution,
  training: Training,
  evaluation: Evaluation,
  influence: Influence,
  report: Report,
};

export function StepPage({ step, route }: ViewProps): VNode {
  const views = [...step.views, "report" as const];
  const view = views.find((name) => name === route.view) ?? views[0]!;
  const View = VIEWS[view];
  const counts: Record<string, number | undefined> = {
    rows: step.kept,
    rejects: (step.rejected ?? 0) + (step.pending ?? 0),
  };
  const facts = [
    step.uses,
    step.inputs[0] && `from ${step.inputs.join(", ")}`,
    step.seconds && formatSeconds(step.seconds),
    step.cost && formatCost(step.cost),
  ];
  const warning = step.problem ?? WARNINGS[step.state];
  return (
    <>
      <h1>
        {step.step} <small>{facts.filter(Boolean).join(" · ")}</small>
      </h1>
      {warning && <p class="problem">{warning}</p>}
      {step.state === "running" && <progress value={step.progress?.share} />}
      {step.views.length === 0 ? (
        <p class="empty">
          {step.state === "running" ? "Its rows will show when it ends." : 'It has no rows yet. Run "corpusmith run".'}
        </p>
      ) : (
        <>
          <nav class="tabs">
            {views.map((name) => (
              <a href={linkTo({ step: step.step, view: name })} aria-current={name === view}>
                {name} {name in counts && <small>{formatCount(counts[name]!)}</small>}
              </a>
            ))}
          </nav>
          <View key={step.step + view} step={step} route={{ ...route, view }} />
        </>
      )}
    </>
  );
}
