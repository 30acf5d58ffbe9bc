/**
 * The assignments of an LLM method. Paid replies depend on them, so they are kept in the journal before anything is sent.
 * They then stay as they are, and new rows are dealt around them.
 */
import { randomDrawSql } from "../../engine/fit.ts";
import type { JournaledContext } from "../../engine/step.ts";
import { Journal, journalKey } from "../../store/journal.ts";
import { type Assignment, Dealer } from "../../text/perturb/assignments.ts";
import { SEVERITIES, type Severity } from "../../text/perturb/catalogue.ts";
import { mostEdits } from "../../text/perturb/edits.ts";
import { sha256OfJson } from "../../util/files.ts";
import { Random } from "../../util/random.ts";
import type { Ticket } from "../../util/tasks.ts";
import type { PerturbSettings } from "./perturb-settings.ts";

type Planned = Assignment & { id: string };

/** A place for one assignment: a copy of a row or, in a pilot, an operation at a severity. */
interface Slot {
  name: string;
  /** The row that it goes to, unless it has gone to another already. */
  id: string;
  given?: { operation: string; severity: Severity };
}

export interface AssignmentPlan {
  of(id: string): Assignment[];
  /** Stores the assignments that are new. A dry run never does. */
  freeze(): Promise<void>;
}

function slotsOf(
  { pilot, copies }: PerturbSettings,
  ids: string[],
  operations: string[],
  severities: Severity[],
): Slot[] {
  const numbers = [...Array(copies).keys()];
  if (!pilot) return numbers.flatMap((copy) => ids.map((id) => ({ name: `${copy}/${id}`, id })));
  const cases = numbers.flatMap((copy) =>
    operations.flatMap((operation) =>
      severities.map((severity) => ({ name: `${copy}/${operation}/${severity}`, given: { operation, severity } })),
    ),
  );
  return ids.length === 0 ? [] : cases.map((each, index) => ({ ...each, id: ids[index % ids.length]! }));
}

export async function planAssignments(
  context: JournaledContext<PerturbSettings>,
  operations: string[],
): Promise<AssignmentPlan> {
  const { database, project, table, settings, seed, name, workDir } = context;
  const severities = (Object.keys(SEVERITIES) as Severity[]).filter(
    (each) => settings.severities?.includes(each) ?? true,
  );
  const limits = new Map<string, number>();
  for await (const batch of database.batches<[string, number]>(
    `SELECT id, length(text) FROM ${project.view(table)} WHERE regexp_matches(text, '\\S') ORDER BY ${randomDrawSql(context, "id")}, id`,
  )) {
    for (const [id, length] of batch) limits.set(id, settings.method === "llm_single" ? 1 : mostEdits(length));
  }

  const folder = `assignments-${sha256OfJson([seed, name, settings.method, !!settings.pilot, operations, severities]).slice(0, 16)}`;
  const slots = slotsOf(settings, [...limits.keys()], operations, severities);
  const dealer = new Dealer(operations, severities);
  const journal = await Journal.open<Planned>(workDir, folder);
  const frozen = slots.map((slot) => {
    const key = journalKey(slot.name);
    const planned = journal.results(key).find(({ id }) => limits.has(id));
    if (planned) dealer.add(planned);
    return { ...slot, planned, ticket: { key, attempt: journal.attempts(key) } };
  });
  await journal.close();

  const byRow = new Map<string, Assignment[]>();
  const fresh: [Ticket, Planned][] = [];
  for (const { id, name: slot, given, planned, ticket } of frozen) {
    const assignment = planned ?? { id, ...dealer.deal(limits.get(id)!, new Random(`${seed}/${name}/${slot}`), given) };
    if (!planned) fresh.push([ticket, assignment]);
    byRow.getOrInsert(assignment.id, []).push(assignment);
  }
  return {
    of: (id) => byRow.get(id) ?? [],
    async freeze() {
      if (fresh.length === 0) return;
      const store = await Journal.open<Planned>(workDir, folder);
      await Promise.all(fresh.map(([ticket, assignment]) => store.record(ticket, assignment)));
      await store.close();
    },
  };
}
