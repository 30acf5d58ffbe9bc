import type { Database } from "../sql/database.ts";
import { identifier, literal } from "../sql/quote.ts";
import type { Project, Run } from "./project.ts";

/** Whether a query may name a table. It errs towards yes. */
export function mentions(query: string, name: string): boolean {
  return new RegExp(`(?<![\\w-])${name}(_rejected)?(?![\\w-])`, "i").test(query);
}

/** Gives a connection the view `name` of a run's rows, and `<name>_rejected` of its rejects. */
export async function createViews(database: Database, project: Project, run: Run, name = run.step): Promise<void> {
  const none = `(SELECT *, NULL::VARCHAR AS reason, NULL::VARCHAR AS detail FROM ${identifier(name)} LIMIT 0)`;
  await database.run(
    `CREATE OR REPLACE TEMP VIEW ${identifier(name)} AS ${project.view(run.table)};
     CREATE OR REPLACE TEMP VIEW ${identifier(`${name}_rejected`)} AS ${run.rejects ? project.view(run.rejects) : none}`,
  );
}

/** A user's query as a relation. DuckDB accepts only one SELECT here, so it can change nothing. */
export function userQuery(query: string): string {
  return `(FROM query(${literal(query)}))`;
}
