/** Writes docs/steps.md from the steps' own schemas. A test fails when the two differ. */
import { writeFileSync } from "node:fs";
import * as z from "zod";
import { commonSettings, projectSettings } from "../src/engine/pipeline.ts";
import { registry } from "../src/steps/registry.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

function formsOf(schema: JsonSchema): JsonSchema[] {
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ type }));
  return schema.anyOf?.flatMap(formsOf) ?? [schema];
}

function typeOf(schema: JsonSchema): string {
  const names = formsOf(schema).map((form) => {
    const values = form.enum ?? (form.const === undefined ? undefined : [form.const]);
    if (values) return values.map((value) => `\`${value}\``).join(", ");
    const words: Record<string, string> = {
      string: "text",
      boolean: "true or false",
      array: "list",
      object: "mapping",
    };
    return words[form.type as string] ?? form.type ?? "any";
  });
  return [...new Set(names)].join("; ");
}

/** A row for each setting, followed by those nested in it. */
function settingRows(schema: JsonSchema, prefix = ""): string[] {
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).flatMap(([key, setting]) => {
    if (setting.isListed === false) return [];
    const isEmpty = typeof setting.default === "object" && Object.keys(setting.default ?? {}).length === 0;
    const value = setting.default === undefined || isEmpty ? "" : `\`${String(setting.default)}\``;
    const cells = [
      `\`${prefix}${key}\``,
      typeOf(setting),
      schema.required?.includes(key) ? "required" : value,
      setting.description ?? "",
    ];
    const nested = formsOf(setting).flatMap((form) =>
      form.items
        ? formsOf(form.items as JsonSchema).flatMap((item) => settingRows(item, `${prefix}${key}[].`))
        : settingRows(form, `${prefix}${key}.`),
    );
    return [`| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`, ...nested];
  });
}

function settingsTable(settings: z.ZodType): string {
  const rows = settingRows(z.toJSONSchema(settings, { io: "input" }));
  return ["| Setting | Type | Default | Meaning |", "|---|---|---|---|", ...rows].join("\n");
}

export function stepReference(): string {
  const steps = [...registry.values()];
  const sections = [
    "# Step reference",
    '<!-- Generated from the schemas in src/steps by "npm run docs". -->',
    [
      "| Step | What it does |",
      "|---|---|",
      ...steps.map(({ uses, summary }) => `| [\`${uses}\`](#${uses}) | ${summary} |`),
    ].join("\n"),
    "## The config",
    "A YAML or TOML file. Paths are relative to it, and unknown keys are errors.",
    settingsTable(projectSettings),
    "Every step takes these:",
    settingsTable(
      commonSettings.extend({
        resources: z.looseObject({}).optional().describe(commonSettings.shape.resources.description!),
      }),
    ),
    ...steps.flatMap(({ uses, summary, description, settings }) => [
      `## ${uses}`,
      summary,
      description,
      settingsTable(settings),
    ]),
  ];
  return `${sections.join("\n\n")}\n`;
}

if (process.argv.includes("--write")) writeFileSync("docs/steps.md", stepReference());
