/** What a document or a query is, and which of its tokens the model is asked to predict. */
import { requireColumn } from "../../engine/columns.ts";
import type { Verdict } from "../../engine/step.ts";
import { ChatError, type Message } from "../../nn/chat-template.ts";
import { type Prediction, predictionOf } from "../../nn/models/next-token.ts";
import type { Tokenizer } from "../../nn/tokenizer.ts";
import type { Row } from "../../sql/database.ts";
import { columnNamed, type Schema } from "../../store/record.ts";
import { visibleColumns } from "../../store/table.ts";
import { isPlainObject } from "../../util/collections.ts";
import { type KeyPath, SettingError } from "../../util/errors.ts";
import type { ColumnChoice } from "./settings.ts";

export type Example = { text: string } | { messages: Message[] };
export type Refusal = Required<Pick<Verdict, "reason" | "detail">>;

export interface Encoded extends Prediction {
  /** In tokens, after any cut. */
  length: number;
  isTruncated: boolean;
}

export type Encode = (example: Example) => Promise<Encoded | Refusal>;

export function isRefusal(value: object): value is Refusal {
  return "reason" in value;
}

const FORMS = [["text"], ["prompt", "completion"], ["messages"]] as const;

/** A chat, or each of its messages, may be stored as JSON text. */
function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

function chatOf(stored: unknown): Example | Refusal {
  const list = parsed(stored);
  const value = Array.isArray(list) ? list.map(parsed) : list;
  const isMessage = (each: unknown): boolean =>
    isPlainObject(each) && typeof each.role === "string" && typeof each.content === "string";
  if (!Array.isArray(value) || !value.every(isMessage))
    return {
      reason: "bad_messages",
      detail: 'A chat is a list of messages, each with a "role" and a "content" of text.',
    };
  // A table gives every message the fields that any has.
  const filled = (each: Row): Row => Object.fromEntries(Object.entries(each).filter(([, field]) => field !== null));
  return { messages: value.map(filled) as unknown as Message[] };
}

function exampleOf(form: (typeof FORMS)[number], values: unknown[]): Example | Refusal {
  if (form[0] === "messages") return chatOf(values[0]);
  if (values.some((value) => typeof value === "object"))
    return { reason: "not_text", detail: `Its ${form.join(" or ")} is not text.` };
  const [first, second] = values.map(String) as [string, string];
  if (form[0] === "text") return { text: first };
  return {
    messages: [
      { role: "user", content: first },
      { role: "assistant", content: second },
    ],
  };
}

export interface ExampleReader {
  reads: string[];
  read(row: Row): Example | Refusal;
}

export function exampleReader(schema: Schema, choice: ColumnChoice, path: KeyPath): ExampleReader {
  const chosen = FORMS.filter((form) => form.some((role) => choice[role]));
  const usual = FORMS.filter((form) => form.every((role) => columnNamed(schema, role)));
  const forms = (chosen.length > 0 ? chosen : usual).map((form) => ({
    form,
    columns: form.map((role) => requireColumn(schema, choice[role] ?? role, [...path, role]).name),
  }));
  if (forms.length === 0) {
    const present = visibleColumns(schema).map(({ name }) => name);
    throw new SettingError(
      path,
      `there is no column "text", "prompt" with "completion", or "messages", only ${present.join(", ")}. ` +
        "Name the ones to use, such as { prompt: question, completion: answer }.",
    );
  }
  const reads = [...new Set(forms.flatMap(({ columns }) => columns))];
  return {
    reads,
    read(row) {
      const present = forms.filter(({ columns }) => columns.every((name) => (row[name] ?? null) !== null));
      // A table of mixed forms may hold "" where a row has no value.
      const found = present.find(({ columns }) => columns.some((name) => row[name] !== "")) ?? present[0];
      if (!found) return { reason: "empty", detail: `It lacks a value for ${reads.join(" or ")}.` };
      return exampleOf(
        found.form,
        found.columns.map((name) => row[name]),
      );
    },
  };
}

export async function encode(tokenizer: Tokenizer, example: Example, maxTokens: number): Promise<Encoded | Refusal> {
  try {
    const { ids, isTruncated, isReply } =
      "text" in example
        ? { ...(await tokenizer.encode(example.text, maxTokens)), isReply: undefined }
        : await tokenizer.encodeChat(example.messages, maxTokens);
    const prediction = predictionOf(ids, isReply && ((index): boolean => isReply[index]!));
    if (prediction.targets.length > 0) return { ...prediction, length: ids.length, isTruncated };
    if (!isReply) return { reason: "too_short", detail: "It has fewer than two tokens, so nothing to predict." };
    return isTruncated
      ? { reason: "completion_cut", detail: `None of its completion lies within the first ${maxTokens} tokens.` }
      : { reason: "no_completion", detail: "The assistant says nothing in it." };
  } catch (error) {
    if (error instanceof ChatError) return { reason: "chat_template", detail: error.message };
    throw error;
  }
}
