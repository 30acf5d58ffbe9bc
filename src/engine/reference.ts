/** The config's JSON Schema, for editors and for the step reference. */
import * as z from "zod";
import { commonSettings, projectSettings } from "./pipeline.ts";
import type { Registry } from "./step.ts";

export function configSchema(registry: Registry): Record<string, unknown> {
  const steps = [...registry.values()].map(({ uses, summary, settings }) =>
    z.strictObject({ ...commonSettings.shape, uses: z.literal(uses).describe(summary), ...settings.shape }),
  );
  const config = projectSettings.extend({
    steps: z.record(z.string(), z.union(steps)).describe("The steps by name, in order."),
  });
  return z.toJSONSchema(config, { io: "input", target: "draft-7" });
}
