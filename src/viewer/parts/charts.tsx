/** Histograms and training curves, as SVG. */
import type { ComponentChildren, VNode } from "preact";
import type { Curves, Histogram } from "../../index.ts";
import { sum } from "../../util/collections.ts";
import { formatCount } from "../../util/units.ts";
import { short } from "./format.ts";

const PAD = { left: 56, right: 20, top: 10, bottom: 26 };

type Range = [low: number, high: number];
type Scale = (value: number) => number;

function ticksIn([low, high]: Range, count: number): number[] {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= (high - low) / count)!;
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) =>
    Number(((first + index) * step).toPrecision(12)),
  );
}

function rangeOf(values: number[]): Range {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return low < high ? [low, high] : [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
}

interface PlotProps {
  title: string;
  across: Range;
  up: Range;
  /** The axis that counts, and so has no fractions. */
  counts: "across" | "up";
  isWide?: boolean;
  footer?: ComponentChildren;
  children(x: Scale, y: Scale): ComponentChildren;
}

function Plot({ title, across, up, counts, isWide, footer, children }: PlotProps): VNode {
  const [width, height] = isWide ? [1000, 240] : [500, 220];
  const x: Scale = (value) =>
    PAD.left + ((value - across[0]) / (across[1] - across[0])) * (width - PAD.left - PAD.right);
  const y: Scale = (value) => PAD.top + ((up[1] - value) / (up[1] - up[0])) * (height - PAD.top - PAD.bottom);
  const label = (value: number): string => (Number.isInteger(value) ? formatCount(value) : short(value));
  const ticks = (axis: typeof counts, range: Range, count: number): number[] =>
    ticksIn(range, count).filter((tick) => axis !== counts || Number.isInteger(tick));
  return (
    <figure class="card">
      <figcaption>{title}</figcaption>
      <svg viewBox={`0 0 ${width} ${height}`} role="img" aria-label={title}>
        {ticks("up", up, 5).map((tick) => (
          <g>
            <line class="grid" x1={PAD.left} x2={width - PAD.right} y1={y(tick)} y2={y(tick)} />
            <text x={PAD.left - 8} y={y(tick) + 4} text-anchor="end">
              {label(tick)}
            </text>
          </g>
        ))}
        {ticks("across", across, isWide ? 12 : 7).map((tick) => (
          <text x={x(tick)} y={height - 8} text-anchor="middle">
            {label(tick)}
          </text>
        ))}
        {children(x, y)}
      </svg>
      {footer}
    </figure>
  );
}

interface HistogramProps {
  title: string;
  histogram: Histogram;
  cut?: { threshold: number; keep: "min" | "max" };
  footer?: ComponentChildren;
}

export function HistogramChart({ title, histogram: { start, width, counts }, cut, footer }: HistogramProps): VNode {
  if (sum(counts) === 0) return <p class="empty">No row has a value for {title}.</p>;
  const edge = (bin: number): number => Number((start + bin * width).toPrecision(12));
  const isDropped = (bin: number): boolean => !!cut && edge(bin + 0.5) < cut.threshold === (cut.keep === "min");
  const up: Range = [0, Math.max(...counts) * 1.05];
  return (
    <Plot title={title} across={[start, edge(counts.length)]} up={up} counts="up" isWide={!!cut} footer={footer}>
      {(x, y) => (
        <>
          {counts.map((rows, bin) => {
            const height = rows > 0 ? Math.max(1, y(0) - y(rows)) : 0;
            return (
              <rect
                class={isDropped(bin) ? "bin dropped" : "bin"}
                x={x(edge(bin)) + 0.5}
                width={x(edge(1)) - x(start) - 1}
                y={y(0) - height}
                height={height}
              >
                <title>{`${short(edge(bin))} to ${short(edge(bin + 1))}: ${formatCount(rows)}`}</title>
              </rect>
            );
          })}
          {cut && <line class="marker" x1={x(cut.threshold)} x2={x(cut.threshold)} y1={y(up[1])} y2={y(0)} />}
        </>
      )}
    </Plot>
  );
}

export function TrainingCharts({ curves: { series, best } }: { curves: Curves }): VNode {
  const others = Object.keys(series).filter((name) => !name.endsWith("loss"));
  const charts = [["loss", "dev_loss"], ...others.toSorted().map((name) => [name])].map((names) =>
    names.filter((name) => series[name]),
  );
  const across = rangeOf([0, ...Object.values(series).flatMap((points) => points.map(([update]) => update))]);
  return (
    <div class="charts">
      {charts.map((names) => (
        <Plot
          title={`${names.join(" and ").replaceAll("_", " ")}, by update`}
          across={across}
          up={rangeOf(names.flatMap((name) => series[name]!.map(([, value]) => value)))}
          counts="across"
        >
          {(x, y) => (
            <>
              {best && (
                <line class="marker faint" x1={x(best)} x2={x(best)} y1={PAD.top} y2="194">
                  <title>The model is update {best}</title>
                </line>
              )}
              {names.map((name) => (
                <g class={name.startsWith("dev_") ? "curve dev" : "curve"}>
                  <polyline
                    points={series[name]!.map(
                      ([update, value]) => `${x(update).toFixed(1)},${y(value).toFixed(1)}`,
                    ).join(" ")}
                  />
                  {name.startsWith("dev_") &&
                    series[name]!.map(([update, value]) => (
                      <circle cx={x(update)} cy={y(value)} r="3.5">
                        <title>{`${name} ${short(value)} at update ${update}`}</title>
                      </circle>
                    ))}
                </g>
              ))}
            </>
          )}
        </Plot>
      ))}
    </div>
  );
}
