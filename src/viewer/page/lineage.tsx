/** One row's story: where it came from, and what each step did to it. */
import type { VNode } from "preact";
import type { Fate, StepOutline, Trace } from "../../index.ts";
import { plural } from "../../util/units.ts";
import { Fields, RowContents } from "../parts/row-card.tsx";
import { Answered, useAnswer } from "./answers.tsx";
import { linkTo, rowLink } from "./route.ts";

const SHOWN_LINKS = 50;
const ORIGIN = ["dataset", "source_file", "url", "title", "upstream_id", "license"];
const UNTOLD = [...ORIGIN, "content_hash", "reason", "detail"];

function Event({ fate, isOwn, files }: { fate: Fate; isOwn: boolean; files: string[] }): VNode {
  const { step, uses, id, row, changed, edited, reason, detail } = fate;
  const isRead = uses === "read" || row.parent_id === null;
  const told = changed.filter((name) => !UNTOLD.includes(name) || !(isRead || reason));
  // One side of a pair makes no sense alone.
  if (told.some((name) => /^(source|target)_text$/.test(name))) told.push("source_text", "target_text");
  const kept = edited ? "edited" : uses === "export" ? "released" : uses === "read" ? "read" : "kept";
  const outcome = { kept, rejected: `rejected: ${reason}`, pending: "pending", children: "" }[fate.fate];
  return (
    <li class={fate.fate}>
      <header>
        <a href={linkTo({ step })}>
          <b>{step}</b> <small>{uses}</small>
        </a>
        <span class={reason ? "chip loss" : "chip"}>{outcome}</span>
        {!isOwn && (
          <a class="id" href={rowLink(id)}>
            {id}
          </a>
        )}
      </header>
      {detail && <p class="detail">{detail}</p>}
      {outcome === "released" && <p class="quiet">Among {files.join(", ")}</p>}
      {told.length > 0 && (
        <div class="card">
          <RowContents row={Object.fromEntries(told.map((name) => [name, row[name]]))} />
        </div>
      )}
    </li>
  );
}

function Relatives({ noun, ids }: { noun: string; ids: string[] }): VNode | null {
  if (ids.length === 0) return null;
  return (
    <details class="card" open={ids.length <= 5}>
      <summary>{plural(ids.length, noun)}</summary>
      {ids.slice(0, SHOWN_LINKS).map((id) => (
        <a class="id" href={rowLink(id)}>
          {id}
        </a>
      ))}
    </details>
  );
}

function Story({ trace, steps }: { trace: Trace; steps: StepOutline[] }): VNode {
  const { id, ancestors, descendants, duplicates, fates } = trace;
  const origin = { ...fates.find((fate) => fate.id === id)?.row, ...fates[0]?.row };
  // An ancestor matters only on the way to this row, and not in the branches that it also went into.
  const onTheWay = new Set(fates.filter((fate) => fate.id === id).map(({ step }) => step));
  for (const { step, inputs } of steps.toReversed()) if (onTheWay.has(step)) onTheWay.add(inputs[0]!);
  const told = fates.filter(
    (fate) => fate.fate !== "children" && (fate.id === id || !ancestors.includes(fate.id) || onTheWay.has(fate.step)),
  );
  const filesOf = ({ step }: Fate): string[] => steps.find((each) => each.step === step)?.files ?? [];
  const members = fates.find((fate) => fate.id === id)?.row.member_ids;
  return (
    <>
      <div class="card">
        <Fields fields={ORIGIN.flatMap((name) => (origin[name] ? [[name, origin[name]] as [string, unknown]] : []))} />
      </div>
      <ol class="timeline">
        {told.map((fate) => (
          <Event key={fate.step + fate.id} fate={fate} isOwn={fate.id === id} files={filesOf(fate)} />
        ))}
      </ol>
      <Relatives noun="member" ids={Array.isArray(members) ? members : []} />
      <Relatives noun="descendant" ids={descendants} />
      <Relatives noun="dropped duplicate" ids={duplicates} />
    </>
  );
}

export function Lineage({ id, steps }: { id: string; steps: StepOutline[] }): VNode {
  const asked = useAnswer("lineage", { id }, steps.map(({ run }) => run).join());
  return (
    <>
      <h1>
        Lineage <small class="id">{id}</small>
      </h1>
      <Answered asked={asked}>{(trace) => <Story trace={trace} steps={steps} />}</Answered>
    </>
  );
}
