/** The `tokenizer` setting of steps that count tokens: words, a local tokenizer, or a model on the Hub. */
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { resolvePath } from "../formats/paths.ts";
import type { Address } from "../remote/listing.ts";
import { fetchFile, lockedListing, lockListing, lockPath } from "../remote/remote.ts";
import { type TokenCounter, tokenizerCounter, wordCounter } from "../text/token-count.ts";
import { SettingError } from "../util/errors.ts";
import type { FetchContext, PlanContext } from "./step.ts";

const WORDS = "words";
const FILE_NAME = "tokenizer.json";

export const tokenizerSetting = z
  .string()
  .min(1)
  .optional()
  .describe(`What counts tokens: a model's name on the Hugging Face Hub, a folder or a ${FILE_NAME}, or \`${WORDS}\`.`);

export const NEEDS_TOKENIZER = {
  path: ["tokens"],
  message: `counting tokens needs a "tokenizer": a model's name, such as openai-community/gpt2, a folder, or "${WORDS}".`,
};

type Context = PlanContext<{ tokenizer?: string }>;

function locate({ settings: { tokenizer }, baseDir }: Context): string | Address | undefined {
  if (tokenizer === undefined || tokenizer === WORDS) return undefined;
  const path = resolvePath(baseDir, tokenizer);
  const file = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? join(path, FILE_NAME) : path;
  if (existsSync(file)) return file;
  if (existsSync(path) || !/^\w[\w.-]*\/[\w.-]+(@[\w.-]+)?$/.test(tokenizer) || tokenizer.endsWith(".json")) {
    throw new SettingError(["tokenizer"], `there is no file at ${file}. A model on the Hub is named OWNER/NAME.`);
  }
  return { url: `hf://models/${tokenizer}/${FILE_NAME}`, languages: [] };
}

async function hubFile({ workDir }: Context, address: Address): Promise<string> {
  const listing = await lockListing(workDir, address);
  return fetchFile(address, listing, listing.files[0]!);
}

/** The hooks that fetch the tokenizer, and make it part of the step's run id. */
export const tokenizerHooks = {
  async fetch(context: Context & FetchContext): Promise<void> {
    const place = locate(context);
    if (typeof place !== "object") return;
    await lockListing(context.workDir, place, context.refresh);
    if (context.download) await hubFile(context, place);
  },
  files(context: Context): string[] {
    const place = locate(context);
    if (typeof place !== "object") return place ? [place] : [];
    return lockedListing(context.workDir, place) ? [lockPath(context.workDir, place)] : [];
  },
};

export async function tokenCounter(context: Context): Promise<TokenCounter> {
  const place = locate(context);
  return place ? tokenizerCounter(typeof place === "string" ? place : await hubFile(context, place)) : wordCounter();
}
