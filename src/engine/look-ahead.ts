import type { Schema } from "../store/record.ts";
import { claimRowColumns, schemaAfter } from "./columns.ts";
import type { Pipeline, PipelineStep } from "./pipeline.ts";
import { inStep } from "./step-failure.ts";

/**
 * Checks the columns of the steps that follow from `first`, as far as they are known without rows. A misspelt
 * variable in a later prompt then stops the run before anything is paid for.
 */
export async function checkColumnsAhead(
  { seed }: Pipeline,
  steps: PipelineStep[],
  first: PipelineStep,
  input: Schema,
): Promise<void> {
  const schemas = new Map([[first.inputs[0]!, input]]);
  for (const step of steps.slice(steps.indexOf(first))) {
    const { definition, inputs } = step;
    const before = schemas.get(inputs[0] ?? "");
    if (!before || definition.shape === "table" || inputs.length > 1) continue;
    const context = { ...step, seed, input: before, from: inputs[0], note: (): void => {} };
    const columns = await inStep(step.name, () =>
      claimRowColumns(
        definition.uses,
        context,
        (definition.shape === "row" ? definition.rows : definition).columns(context),
      ),
    );
    schemas.set(step.name, schemaAfter(before, columns));
  }
}
