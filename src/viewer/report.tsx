/** A summary as one HTML file with no script. Of the rows it holds only numbers and dataset names, unless it is asked for more. */
import { existsSync, readFileSync } from "node:fs";
import type { VNode } from "preact";
import { renderToString } from "preact-render-to-string";
import { ConfigError, explore, type Pipeline, type Questions, type StepOutline, UserError } from "../index.ts";
import { packagePath, writeAtomically } from "../util/files.ts";
import { HistogramChart, TrainingCharts } from "./parts/charts.tsx";
import { Graph, Totals } from "./parts/graph.tsx";
import { RowCard } from "./parts/row-card.tsx";
import { FigureTable, HeatMap, OperationTable } from "./parts/tables.tsx";

const MARK = '<meta name="generator" content="corpusmith"';

async function whole<Answer extends { share: number }>(question: () => Promise<Answer>): Promise<Answer> {
  for (;;) {
    const answer = await question();
    if (answer.share === 1) return answer;
  }
}

async function sectionsOf(ask: Questions, outline: StepOutline, rows: number): Promise<VNode[]> {
  const { step, views, scores, uses, rejected } = outline;
  const sections: VNode[] = [];
  if (views[0] === "training") sections.push(<TrainingCharts curves={await ask.curves({ step })} />);
  if (views[0] === "evaluation") sections.push(<FigureTable figures={await ask.figures({ step })} />);
  if (views[0] === "edits")
    sections.push(<OperationTable counts={(await whole(() => ask.operations({ step }))).counts} />);
  if (views[0] === "influence")
    sections.push(<HeatMap heat={await whole(() => ask.heat({ step, label: rows > 0 ? undefined : "dataset" }))} />);
  const charts: VNode[] = [];
  for (const column of uses === "read" ? [] : scores)
    charts.push(<HistogramChart title={column} histogram={await whole(() => ask.histogram({ step, column }))} />);
  if (charts.length > 0) sections.push(<div class="charts">{charts}</div>);
  if (rows === 0 || views[0] === "training" || views[0] === "evaluation") return sections;
  for (const isRejected of rejected ? [false, true] : [false]) {
    const page = await ask.page({ step, rejected: isRejected, limit: rows });
    sections.push(
      <h3>First {isRejected ? "rejects" : "rows"}</h3>,
      ...page.rows.map((row) => <RowCard row={row} isRejected={isRejected} />),
    );
  }
  return sections;
}

export async function writeReport(pipeline: Pipeline, file: string, rows: number): Promise<void> {
  if (!/\.html?$/i.test(file))
    throw new ConfigError(`The report is a web page, so give ${file} a name that ends in .html.`);
  if (existsSync(file) && !readFileSync(file, "utf8").includes(MARK))
    throw new UserError(`${file} is there already, and is not a report. Name another file: corpusmith report FILE`);
  const { ask, close } = await explore(() => pipeline);
  try {
    const { name, steps } = await ask.outline();
    const finished = steps.filter(({ views }) => views.length > 0);
    if (finished.length === 0) throw new UserError('There is nothing to report yet. Run "corpusmith run" first.');
    const details: VNode[] = [];
    for (const step of finished) {
      const sections = await sectionsOf(ask, step, rows);
      if (sections.length > 0)
        details.push(
          <section>
            <h2>
              {step.step} <small>{step.uses}</small>
            </h2>
            {sections}
          </section>,
        );
    }
    const page = (
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="generator" content="corpusmith" />
          <meta name="viewport" content="width=device-width" />
          <meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'" />
          <title>{name}</title>
          <style
            dangerouslySetInnerHTML={{ __html: readFileSync(packagePath("dist", "viewer", "style.css"), "utf8") }}
          />
        </head>
        <body>
          <main class="report">
            <h1>{name}</h1>
            <Totals steps={steps} />
            <Graph steps={steps} />
            {details}
          </main>
        </body>
      </html>
    );
    writeAtomically(file, `<!doctype html>\n${renderToString(page)}\n`);
  } finally {
    await close();
  }
}
