/** Tables of figures: evaluation, edits by operation, and attribution's heat map. */
import type { VNode } from "preact";
import type { Heat, Questions, Row } from "../../index.ts";
import { sum } from "../../util/collections.ts";
import { formatCount } from "../../util/units.ts";
import { short } from "./format.ts";

const SEVERITIES = ["weak", "medium", "strong"];

function fixed(value: unknown): string {
  return typeof value === "number" ? value.toFixed(3) : "–";
}

function Interval({
  figure: { value, low, high, length_baseline },
  least,
}: {
  figure: Row;
  least: number;
}): VNode | null {
  if (typeof value !== "number") return null;
  const x = (at: unknown): number => 6 + (98 * (Number(at) - least)) / (1 - least);
  return (
    <svg class="interval" width="110" height="14" role="img" aria-label="The value, its interval and the baseline">
      <line class="grid" x1="6" x2="104" y1="7" y2="7" />
      {low !== null && <line class="span" x1={x(low)} x2={x(high)} y1="7" y2="7" />}
      {length_baseline !== null && (
        <line class="baseline" x1={x(length_baseline)} x2={x(length_baseline)} y1="1" y2="13" />
      )}
      <circle cx={x(value)} cy="7" r="3.5" />
    </svg>
  );
}

export function FigureTable({ figures }: { figures: Row[] }): VNode {
  const least = Math.min(
    0,
    ...figures.flatMap(({ low, value, length_baseline }) => [low, value, length_baseline].map(Number)),
  );
  return (
    <>
      {[...new Set(figures.map(({ scorer }) => scorer as string))].map((scorer) => (
        <div class="card scrolls">
          <table class="figures">
            <caption>{scorer}</caption>
            <tr>
              {["Set", "Aspect", "Metric"].map((name) => (
                <th>{name}</th>
              ))}
              {["Value", "95% interval", "Length alone", "n", ""].map((name) => (
                <th class="number">{name}</th>
              ))}
            </tr>
            {figures
              .filter((figure) => figure.scorer === scorer)
              .map((figure) => (
                <tr>
                  <td>
                    {figure.dataset as string} <small>{figure.role as string}</small>
                  </td>
                  <td>{figure.aspect as string}</td>
                  <td>{`${figure.metric}${figure.level === "per_group" ? ", per group" : ""}`.replace("_", " ")}</td>
                  <td class="number">
                    <b>{fixed(figure.value)}</b>
                  </td>
                  <td class="number quiet">
                    {figure.low === null ? "–" : `${fixed(figure.low)} to ${fixed(figure.high)}`}
                  </td>
                  <td class="number">{fixed(figure.length_baseline)}</td>
                  <td class="number quiet">{formatCount(figure.n as number)}</td>
                  <td>
                    <Interval figure={figure} least={least} />
                  </td>
                </tr>
              ))}
          </table>
        </div>
      ))}
    </>
  );
}

interface OperationProps {
  counts: Awaited<ReturnType<Questions["operations"]>>["counts"];
  chosen?: { operation?: string; severity?: string };
  link?(operation?: string, severity?: string): string;
}

export function OperationTable({ counts, chosen, link }: OperationProps): VNode {
  const severities = SEVERITIES.filter((name) => counts.some(({ severity }) => severity === name));
  const cell = (operation?: string, severity?: string): VNode => {
    const own = counts.filter(
      (each) => each.operation === (operation ?? null) && (!severity || each.severity === severity),
    );
    const isChosen = chosen && chosen.operation === operation && chosen.severity === severity;
    return (
      <td class={isChosen ? "number chosen" : "number"}>
        <a href={link?.(operation, severity)}>{formatCount(sum(own.map(({ rows }) => rows)))}</a>
      </td>
    );
  };
  return (
    <div class="card operations">
      <table>
        <tr>
          <th>Operation</th>
          {[...severities, "all"].map((name) => (
            <th class="number">{name}</th>
          ))}
        </tr>
        {[undefined, ...new Set(counts.flatMap(({ operation }) => operation ?? []))].map((operation) => (
          <tr>
            <td>
              <a href={link?.(operation)}>{operation?.replaceAll("_", " ") ?? <b>all</b>}</a>
            </td>
            {[...severities, undefined].map((severity) => cell(operation, severity))}
          </tr>
        ))}
      </table>
    </div>
  );
}

export function HeatMap({ heat: { label, sets, rows } }: { heat: Heat }): VNode {
  // Each set has its own scale, since scores compare only within a column.
  const largest = sets.map((_, set) => Math.max(...rows.map(({ means }) => Math.abs(means[set] ?? 0))));
  const shade = (mean: number, set: number): string =>
    `color-mix(in oklab, var(${mean < 0 ? "--loss" : "--accent"}) ${Math.round((55 * Math.abs(mean)) / (largest[set] || 1))}%, transparent)`;
  return (
    <div class="card scrolls">
      <table class="heat">
        <caption>Mean score by {label}</caption>
        <tr>
          <th>{label}</th>
          <th class="number">rows</th>
          {sets.map((set) => (
            <th class="number">{set}</th>
          ))}
        </tr>
        {rows.map((row) => (
          <tr>
            <td dir="auto">{row.label ?? <span class="quiet">none</span>}</td>
            <td class="number quiet">{formatCount(row.count)}</td>
            {row.means.map((mean, set) => (
              <td class="number" style={{ background: shade(mean ?? 0, set) }}>
                {mean === null ? "–" : short(mean, 3)}
              </td>
            ))}
          </tr>
        ))}
      </table>
    </div>
  );
}
