/** Attribution: the heat map, and the leading documents of a query set or of one query. */
import type { VNode } from "preact";
import { RowCard } from "../parts/row-card.tsx";
import { HeatMap } from "../parts/tables.tsx";
import { Answered, useAnswer } from "./answers.tsx";
import { Choice } from "./controls.tsx";
import { amend, linkTo, rowLink, type ViewProps } from "./route.ts";
import { RowList } from "./rows.tsx";

type Side = "proponents" | "opponents";

function OneQuery({ step, route, set, side }: ViewProps & { set: string; side: Side }): VNode {
  const place = Number(route.query) - 1;
  const asked = useAnswer("leaders", { step: step.step, set, side, place }, step.run);
  return (
    <Answered asked={asked}>
      {({ queries, query, rows }) =>
        queries === 0 ? (
          <p class="empty">To rank documents for each single query, set "per_query" on this step.</p>
        ) : (
          <>
            <nav class="pager">
              <span>
                Query {place + 1} of {queries}
              </span>
              <a class="button" href={place > 0 ? linkTo({ ...route, query: `${place}` }) : undefined}>
                Previous
              </a>
              <a class="button" href={place + 1 < queries ? linkTo({ ...route, query: `${place + 2}` }) : undefined}>
                Next
              </a>
            </nav>
            {query && <RowCard row={query} link={rowLink} />}
            <h3>Its {side}</h3>
            {rows.map((row) => (
              <RowCard key={row.id} row={row} link={rowLink} />
            ))}
          </>
        )
      }
    </Answered>
  );
}

export function Influence({ step, route }: ViewProps): VNode {
  const asked = useAnswer("heat", { step: step.step, label: route.label }, step.run);
  const sets = asked.answer?.sets;
  const set = route.set ?? sets?.[0];
  const side: Side = route.side === "opponents" ? "opponents" : "proponents";
  const labels = step.columns.filter(({ name, type }) => /^(VARCHAR|BOOLEAN|\w*INT\w*)$/.test(type) && name !== "text");
  const scopes: [string, string][] = [
    ["", "All its queries"],
    [route.query ?? "1", "One query at a time"],
  ];
  return (
    <div class="with-aside">
      <div>
        <div class="toolbar">
          <Choice
            label="Label"
            value={asked.answer?.label}
            options={labels.map(({ name }) => [name, `By ${name}`])}
            onChange={(label) => amend(route, { label })}
          />
        </div>
        <Answered asked={asked}>{(heat) => <HeatMap heat={heat} />}</Answered>
      </div>
      {set && (
        <div>
          <div class="toolbar">
            <Choice
              label="Query set"
              value={set}
              options={sets ?? [set]}
              onChange={(name) => amend(route, { set: name, query: route.query && "1" })}
            />
            <Choice
              label="Queries"
              value={route.query}
              options={scopes}
              onChange={(query) => amend(route, { query })}
            />
            <Choice
              label="Side"
              value={side}
              options={["proponents", "opponents"]}
              onChange={(chosen) => amend(route, { side: chosen })}
            />
          </div>
          {route.query ? (
            <OneQuery step={step} route={route} set={set} side={side} />
          ) : (
            <RowList step={step} route={route} request={{ sort: `score_${set}`, descending: side === "proponents" }} />
          )}
        </div>
      )}
    </div>
  );
}
