import type { VNode } from "preact";
import { formatCount } from "../../util/units.ts";
import { linkTo, type Route } from "./route.ts";

export const PAGE_ROWS = 20;

interface ChoiceProps {
  label: string;
  value?: string;
  /** Values, or values with their wording. */
  options: (string | [string, string])[];
  onChange(value: string): void;
}

export function Choice({ label, value, options, onChange }: ChoiceProps): VNode {
  return (
    <select
      aria-label={label}
      title={label}
      value={value ?? ""}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {options
        .map((option) => (typeof option === "string" ? [option, option] : option))
        .map(([own, wording]) => (
          <option value={own}>{wording}</option>
        ))}
    </select>
  );
}

export function Pager({ route, matched, share }: { route: Route; matched: number; share: number }): VNode {
  const offset = Number(route.offset ?? 0);
  const last = Math.max(0, Math.ceil(matched / PAGE_ROWS) - 1) * PAGE_ROWS;
  const to = (label: string, place: number): VNode => (
    <a class="button" href={place === offset ? undefined : linkTo({ ...route, offset: `${place}` })}>
      {label}
    </a>
  );
  const range = `${formatCount(Math.min(matched, offset + 1))}–${formatCount(Math.min(matched, offset + PAGE_ROWS))}`;
  return (
    <nav class="pager">
      <span>
        {matched > 0 ? `${range} of ${formatCount(matched)}` : "No rows"}
        {share < 1 && " so far"}
      </span>
      {last > 0 && [
        to("First", 0),
        to("Previous", Math.max(0, offset - PAGE_ROWS)),
        to("Next", Math.min(last, offset + PAGE_ROWS)),
        to("Last", last),
      ]}
    </nav>
  );
}
