import * as z from "zod";
import { llmSettings } from "../../engine/llm-step.ts";
import { extractionSettings } from "../../llm/extraction.ts";
import { pairSettings } from "./generated-pair.ts";
import { promptSettings } from "./prompt.ts";

export const jsonSchemaSetting = z.record(z.string(), z.unknown());

export const generateSettings = z
  .strictObject({
    ...promptSettings,
    extract: z
      .union([extractionSettings, z.string().min(1)])
      .optional()
      .describe("Patterns that read the reply, or a YAML file of them."),
    schema: z
      .union([jsonSchemaSetting, z.string().min(1)])
      .optional()
      .describe("Instead, a JSON Schema of the reply, or a file with one."),
    list: z.string().optional().describe("The schema's array property whose items become children."),
    output: z.string().min(1).optional().describe("Instead, a column for the whole reply."),
    n: z.int().min(1).default(1).describe("Replies for each row. Several become children."),
    children: z.boolean().default(false).describe("Makes a child even of a single reply, as for a rewritten `text`."),
    numbering: z.string().optional().describe("A text column to which each child adds its number, as `_000`."),
    pair: pairSettings.optional().describe("Makes the reply one side of a pair."),
    ...llmSettings,
  })
  .refine(({ template, prompt, messages }) => template || prompt || messages, {
    path: ["template"],
    message: 'give a "template", a "prompt" file or "messages".',
  })
  .refine(({ template, prompt }) => !(template && prompt), {
    path: ["prompt"],
    message: 'give "template" or "prompt", not both.',
  })
  .refine(({ extract, schema, output }) => [extract, schema, output].filter(Boolean).length < 2, {
    path: ["extract"],
    message: 'give only one of "extract", "schema" and "output".',
  })
  .refine(({ list, schema }) => !list || schema, { path: ["list"], message: 'it is only used with "schema".' });

export type GenerateSettings = z.infer<typeof generateSettings>;
