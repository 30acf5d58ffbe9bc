/** A step's rows, its rejects and its edits. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Filter, Questions } from "../../index.ts";
import { formatCount } from "../../util/units.ts";
import { RowCard } from "../parts/row-card.tsx";
import { OperationTable } from "../parts/tables.tsx";
import { Answered, useAnswer } from "./answers.tsx";
import { Choice, PAGE_ROWS, Pager } from "./controls.tsx";
import { amend, linkTo, rejectsLink, rowLink, type ViewProps } from "./route.ts";

const COMPARISONS: Filter["is"][] = ["=", "!=", "<", "<=", ">", ">=", "contains"];

type PageRequest = Omit<Parameters<Questions["page"]>[0], "step">;

export function RowList({ step, route, request }: ViewProps & { request: PageRequest }): VNode {
  const asked = useAnswer(
    "page",
    { ...request, step: step.step, offset: Number(route.offset ?? 0), limit: PAGE_ROWS },
    step.run,
  );
  return (
    <Answered asked={asked}>
      {({ rows, matched, share }) => (
        <>
          <Pager route={route} matched={matched} share={share} />
          {rows.map((row, index) => (
            <RowCard
              key={row.id ?? index}
              row={row}
              isRejected={request.rejected}
              search={request.search}
              featured={request.sort}
              link={rowLink}
            />
          ))}
          {matched > PAGE_ROWS && <Pager route={route} matched={matched} share={share} />}
        </>
      )}
    </Answered>
  );
}

function FilterForm({ columns, onAdd }: { columns: string[]; onAdd(filter: Filter): void }): VNode {
  const blank: Filter = { column: "", is: "=", value: "" };
  const [draft, setDraft] = useState(blank);
  const submit = (event: Event): void => {
    event.preventDefault();
    onAdd(draft);
    setDraft(blank);
  };
  return (
    <form onSubmit={submit}>
      <Choice
        label="Filter by"
        value={draft.column}
        options={[["", "Filter by…"], ...columns]}
        onChange={(column) => setDraft({ ...draft, column })}
      />
      {draft.column && (
        <>
          <Choice
            label="Comparison"
            value={draft.is}
            options={COMPARISONS}
            onChange={(is) => setDraft({ ...draft, is: is as Filter["is"] })}
          />
          <input
            aria-label="Value"
            size={10}
            dir="auto"
            value={draft.value}
            onInput={(event) => setDraft({ ...draft, value: event.currentTarget.value })}
          />
          <button type="submit">Add</button>
        </>
      )}
    </form>
  );
}

function filtersIn(text = "[]"): Filter[] {
  try {
    return [JSON.parse(text)].flat().filter(Boolean);
  } catch {
    return [];
  }
}

export function Rows({ step, route }: ViewProps): VNode {
  const rejected = route.view === "rejects";
  const columns = (rejected ? step.rejectColumns : step.columns).map(({ name }) => name);
  const filters = filtersIn(route.filters);
  const [search, setSearch] = useState(route.search ?? "");
  const setFilters = (chosen: Filter[]): void => amend(route, { filters: chosen[0] && JSON.stringify(chosen) });
  const onSearch = (text: string): void => {
    setSearch(text);
    amend(route, { search: text });
  };
  const descending = route.order === "down";
  return (
    <>
      <div class="toolbar">
        <input
          type="search"
          placeholder="Search"
          aria-label="Search"
          dir="auto"
          value={search}
          onInput={(event) => onSearch(event.currentTarget.value)}
        />
        <FilterForm columns={columns} onAdd={(filter) => setFilters([...filters, filter])} />
        <Choice
          label="Sort by"
          value={route.sort}
          options={[["", "Sort by…"], ...columns]}
          onChange={(sort) => amend(route, { sort })}
        />
        {route.sort && (
          <button type="button" onClick={() => amend(route, { order: descending ? "" : "down" })}>
            {descending ? "Highest first" : "Lowest first"}
          </button>
        )}
      </div>
      <div class="chips">
        {filters.map((filter) => (
          <button
            type="button"
            class="chip chosen"
            title="Remove this filter"
            onClick={() => setFilters(filters.filter((other) => other !== filter))}
          >
            {filter.column} {filter.is} <bdi>{filter.value}</bdi> ×
          </button>
        ))}
        {rejected &&
          filters.length === 0 &&
          Object.entries(step.rejected_by_reason ?? {}).map(([reason, rows]) => (
            <a class="chip" href={rejectsLink(step.step, reason)}>
              {reason} <b>{formatCount(rows)}</b>
            </a>
          ))}
      </div>
      <RowList
        step={step}
        route={route}
        request={{ rejected, filters, search: route.search, sort: route.sort, descending }}
      />
    </>
  );
}

export function Edits({ step, route }: ViewProps): VNode {
  const { operation, severity } = route;
  const asked = useAnswer("operations", { step: step.step }, step.run);
  const filters = Object.entries({ operations: operation, severity }).flatMap(([column, value]): Filter[] =>
    value ? [{ column, is: "=", value }] : [],
  );
  const link = (operation?: string, severity?: string): string =>
    linkTo({ step: step.step, view: "edits", operation, severity });
  return (
    <div class="with-aside">
      <Answered asked={asked}>
        {({ counts }) => <OperationTable counts={counts} chosen={{ operation, severity }} link={link} />}
      </Answered>
      <RowList step={step} route={route} request={{ filters }} />
    </div>
  );
}
