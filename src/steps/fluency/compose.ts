import { defineStep } from "../../engine/step.ts";
import { SettingError } from "../../util/errors.ts";
import { gatherCandidates, OPEN } from "./compose-candidates.ts";
import { formGroups } from "./compose-groups.ts";
import { writeRejects, writeRows } from "./compose-rows.ts";
import { scoreSql, selectCandidates } from "./compose-selection.ts";
import { type ComposeContext, type ComposeSettings, composeSettings } from "./compose-settings.ts";

function targetSql({ settings }: ComposeContext, scores: string[]): string | undefined {
  if (settings.rows !== "regression") return undefined;
  if (settings.target === undefined && scores.length !== 1) {
    const advice = scores.length > 0 ? `Name one of ${scores.join(", ")} as "target".` : 'List a score step in "from".';
    throw new SettingError(["rows"], `regression rows need one score to learn. ${advice}`);
  }
  return scoreSql(scores, settings.target ?? scores[0]!, ["target"]);
}

async function countResults(context: ComposeContext): Promise<void> {
  const counts = await context.database.rows<{ what: string; rows: number }>(
    `SELECT split AS what, count(*) AS rows FROM _cs_groups GROUP BY 1 UNION ALL
     SELECT 'texts_' || perturb_method, count(*) FROM ${OPEN} GROUP BY 1`,
  );
  for (const { what, rows } of counts) context.count(what, rows);
}

export const compose = defineStep<ComposeSettings>({
  uses: "compose",
  summary: "Builds a training set from originals and their perturbations, with every source in one split.",
  description: `\`from\` lists the steps that hold the originals, their split, the perturbations and any scores. It refuses to run unless a
split covers every selected source. [Fluency data](fluency.md) describes the policies, the columns and the reasons for a reject.

\`\`\`yaml
pairs: { uses: compose, from: [parts, clumsy], pairs: original_only }
flat: { uses: compose, from: [parts, clumsy], rows: binary, sample: { train: 10000 } }
\`\`\``,
  version: 2,
  shape: "table",
  settings: composeSettings,
  takesSeveralInputs: true,
  describesAncestors: () => true,
  async run(context) {
    const { database } = context;
    const candidates = await gatherCandidates(context);
    const target = targetSql(context, candidates.scores);
    await selectCandidates(context, candidates.scores, target);
    await formGroups(context);
    await countResults(context);
    const outcome = {
      table: await writeRows(context, candidates, target),
      rejects: await writeRejects(context, candidates),
      rowsIn: await database.value("SELECT count(*) FROM _cs_candidates"),
    };
    await database.run("DROP TABLE _cs_groups; DROP TABLE _cs_candidates");
    return outcome;
  },
});
