/** A histogram with a threshold, the rows either side of it, and the step that would apply it. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Histogram } from "../../index.ts";
import { formatCount } from "../../util/units.ts";
import { HistogramChart } from "../parts/charts.tsx";
import { percent } from "../parts/format.ts";
import { RowCard } from "../parts/row-card.tsx";
import { Answered, useAnswer } from "./answers.tsx";
import { Choice } from "./controls.tsx";
import { amend, rowLink, type ViewProps } from "./route.ts";

function Threshold({
  step,
  route,
  column,
  title,
  histogram,
}: ViewProps & { column: string; title: string; histogram: Histogram }): VNode {
  const { start, width, counts, median } = histogram;
  const notch = title === column ? width / 10 : Math.max(1, width / 10);
  const tidy = (value: number): number => Number((Math.round(value / notch) * notch).toPrecision(12));
  const [chosen, choose] = useState(route.threshold ? Number(route.threshold) : undefined);
  const cut = {
    threshold: chosen ?? tidy(Math.floor(median / notch) * notch),
    keep: route.keep === "max" ? "max" : "min",
  } as const;
  const asked = useAnswer("sides", { step: step.step, column, ...cut }, step.run);
  const slider = (
    <input
      type="range"
      aria-label="Threshold"
      min={tidy(start)}
      max={tidy(start + width * counts.length)}
      step={notch}
      value={cut.threshold}
      onInput={(event) => choose(tidy(event.currentTarget.valueAsNumber))}
      onChange={(event) => amend(route, { threshold: `${tidy(event.currentTarget.valueAsNumber)}` })}
    />
  );
  return (
    <>
      <HistogramChart title={title} histogram={histogram} cut={cut} footer={slider} />
      <Answered asked={asked}>
        {({ config, ...sides }) => (
          <>
            <div class="card config">
              <code>{config}</code>
              <button type="button" onClick={() => navigator.clipboard.writeText(config)}>
                Copy
              </button>
            </div>
            <div class="halves">
              {(cut.keep === "min" ? (["dropped", "kept"] as const) : (["kept", "dropped"] as const)).map((fate) => (
                <section data-side={fate}>
                  <h3>
                    <span class={fate === "kept" ? "gain" : "loss"}>
                      {formatCount(sides[fate].count)} {fate}
                    </span>{" "}
                    <small>{percent(sides[fate].count, sides.kept.count + sides.dropped.count)}, nearest first</small>
                  </h3>
                  {sides[fate].rows.map((row, index) => (
                    <RowCard key={row.id ?? index} row={row} featured={column} link={rowLink} />
                  ))}
                </section>
              ))}
            </div>
          </>
        )}
      </Answered>
    </>
  );
}

function Spread({ step, route, column, title }: ViewProps & { column: string; title: string }): VNode {
  const asked = useAnswer("histogram", { step: step.step, column }, step.run);
  return (
    <Answered asked={asked}>
      {(histogram) =>
        histogram.counts.length > 0 ? (
          <Threshold step={step} route={route} column={column} title={title} histogram={histogram} />
        ) : (
          <HistogramChart title={title} histogram={histogram} />
        )
      }
    </Answered>
  );
}

export function Distribution({ step, route }: ViewProps): VNode {
  const titleOf = (name: string): string =>
    step.columns.some((each) => each.name === name && each.type === "VARCHAR") ? `length of ${name}` : name;
  const column = route.column ?? step.measures[0]!;
  const keeps: [string, string][] = [
    ["min", "Keep high values"],
    ["max", "Keep low values"],
  ];
  return (
    <>
      <div class="toolbar">
        <Choice
          label="Measure"
          value={column}
          options={step.measures.map((name) => [name, titleOf(name)])}
          onChange={(name) => amend(route, { column: name, threshold: undefined })}
        />
        <Choice
          label="Side to keep"
          value={route.keep ?? "min"}
          options={keeps}
          onChange={(keep) => amend(route, { keep })}
        />
      </div>
      <Spread key={column} step={step} route={route} column={column} title={titleOf(column)} />
    </>
  );
}
