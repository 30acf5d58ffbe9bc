/** The settings that turn a row into messages. */
import * as z from "zod";
import { requireColumn } from "../../engine/columns.ts";
import { type RowTemplate, rowTemplate } from "../../engine/row-template.ts";
import type { PlanContext, StepContext } from "../../engine/step.ts";
import { failureOnRow, loadFunction, moduleFiles } from "../../engine/user-module.ts";
import type { Message } from "../../llm/chat.ts";
import type { Row } from "../../sql/database.ts";
import { HIDDEN_PREFIX } from "../../store/record.ts";
import { visibleColumns } from "../../store/table.ts";
import { MissingValue } from "../../text/template.ts";
import { type KeyPath, SettingError, UserError } from "../../util/errors.ts";
import { promptFile, templateIn } from "./prompt-file.ts";

const turn = z.strictObject({ role: z.enum(["system", "user", "assistant"]), content: z.string() });
/** Chats in data often carry more keys, such as a name. */
const storedTurns = z.array(z.object(turn.shape)).min(1);

export const promptSettings = {
  template: z.string().min(1).optional().describe("The user's turn, as a Jinja template over the row's columns."),
  prompt: z
    .string()
    .min(1)
    .optional()
    .describe(
      "Instead, a file: a Jinja template, or a TypeScript or JavaScript module whose function gives the prompt.",
    ),
  system: z.string().min(1).optional().describe("The system prompt, as a template."),
  messages: z
    .union([z.array(turn).min(1), z.string().min(1)])
    .optional()
    .describe("Turns that come before it, each a template; or the name of a column that holds a chat."),
};
export type PromptSettings = z.infer<z.ZodObject<typeof promptSettings>>;

/** Returns the user's turn, or several turns, or null to leave the row out. It must give the same for the same row. */
export type PromptFunction = (row: Row) => string | Message[] | null | Promise<string | Message[] | null>;

export interface Prompt {
  reads: string[];
  /** It may be more than one user's turn. */
  hasTurns: boolean;
  messages(row: Row): Message[] | Promise<Message[]>;
}

function isModule(path: string | undefined): path is string {
  return /\.[cm]?[jt]s$/.test(path ?? "");
}

export function promptFiles({ settings: { prompt }, baseDir }: PlanContext<PromptSettings>): string[] {
  if (!prompt) return [];
  const file = promptFile(baseDir, prompt);
  return isModule(file) ? moduleFiles(file, ["prompt"]) : [file];
}

function checkedTurns(value: unknown, row: Row, key: KeyPath): Message[] {
  if (value === null) throw new MissingValue("It has no prompt.");
  const { data } = storedTurns.safeParse(value);
  if (!data) throw new SettingError(key, `expected a list of { role, content } for row ${row.id}.`);
  return data;
}

function functionTurns(file: string): (row: Row) => Promise<Message[]> {
  let loading: Promise<PromptFunction> | undefined;
  let isChecked = false;
  const call = async (row: Row): Promise<Message[]> => {
    loading ??= loadFunction<PromptFunction>(file, "default", ["prompt"]);
    const write = await loading;
    const guarded = new Proxy(
      structuredClone(Object.fromEntries(Object.entries(row).filter(([name]) => !name.startsWith(HIDDEN_PREFIX)))),
      {
        // JavaScript would write "undefined" into the prompt.
        get(own, name): unknown {
          if (typeof name === "symbol" || name in own || ["then", "toJSON"].includes(name))
            return Reflect.get(own, name);
          throw new SettingError(["prompt"], `the function reads "${name}", and the input has no such column.`);
        },
      },
    );
    try {
      const result = await write(guarded);
      return typeof result === "string" ? [{ role: "user", content: result }] : checkedTurns(result, row, ["prompt"]);
    } catch (error) {
      throw error instanceof UserError ? error : failureOnRow(row, error);
    }
  };
  return async (row) => {
    const turns = await call(row);
    if (!isChecked && JSON.stringify(turns) !== JSON.stringify(await call(row))) {
      throw new SettingError(
        ["prompt"],
        'the function gave two prompts for one row, so no reply could be reused. For random choices, use a "sample" step.',
      );
    }
    isChecked = true;
    return turns;
  };
}

export function buildPrompt({ settings, input, baseDir }: StepContext<PromptSettings>): Prompt {
  const { template, prompt, system, messages } = settings;
  const reads = ["id"];
  const templated = (role: Message["role"], source: string, key: KeyPath): ((row: Row) => Message[]) => {
    const { reads: used, render }: RowTemplate = rowTemplate(source, input, key);
    reads.push(...used);
    return (row) => [{ role, content: render(row) }];
  };
  const parts = system ? [templated("system", system, ["system"])] : [];
  if (typeof messages === "string") {
    const { name } = requireColumn(input, messages, ["messages"]);
    reads.push(name);
    parts.push((row) => checkedTurns(row[name], row, ["messages"]));
  } else
    parts.push(
      ...(messages ?? []).map(({ role, content }, index) => templated(role, content, ["messages", index, "content"])),
    );
  if (template) parts.push(templated("user", template, ["template"]));
  else if (prompt && !isModule(prompt))
    parts.push(templated("user", templateIn(promptFile(baseDir, prompt)), ["prompt"]));
  const fixed = parts.length === 1 ? parts[0]! : (row: Row): Message[] => parts.flatMap((part) => part(row));
  if (!isModule(prompt)) return { reads, hasTurns: system !== undefined || messages !== undefined, messages: fixed };
  const called = functionTurns(promptFile(baseDir, prompt));
  return {
    reads: visibleColumns(input).map(({ name }) => name),
    hasTurns: true,
    messages: async (row) => [...fixed(row), ...(await called(row))],
  };
}
