/** Streams texts through the user's own program: a JSON object a line in, and a number a line out, in the same order. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { lineBatches } from "../../formats/lines.ts";
import type { Candidate, Scored } from "../../nn/inference/text-scorer.ts";
import { messageOf, SettingError, UserError } from "../../util/errors.ts";

const KEPT_ERROR_CHARACTERS = 2000;

function scoreIn(line: string, number: number, sign: number): Scored {
  // Python's json writes NaN and Infinity, which are not JSON.
  if (/^[-+]?(nan|inf(inity)?)$|^(null|none)$|^\{.*"score"\s*:\s*-?(NaN|Infinity)/i.test(line))
    return { reason: "score_failed", detail: `The command gave ${line}.` };
  let value: unknown = Number(line);
  try {
    if (line.startsWith("{")) value = JSON.parse(line);
  } catch {}
  const { score, error } =
    typeof value === "object" ? (value as { score?: unknown; error?: unknown }) : { score: value, error: undefined };
  if (error || score === null) return { reason: "score_failed", detail: String(error ?? "The command gave no score.") };
  if (typeof score === "number" && Number.isFinite(score)) return { score: sign * score };
  throw new UserError(
    `line ${number} of the command's output is not a score: ${line.slice(0, 80)}\nPrint anything else to standard error.`,
  );
}

/**
 * The program is started once. It may answer as it reads, or only at the end. Results are given when it has ended well,
 * since one line too few or too many means that any of them may belong to another text.
 */
export async function scoreByCommand(
  command: string[],
  cwd: string,
  sign: number,
  candidates: AsyncIterable<Candidate[]>,
  onProgress: (lines: number) => void,
): Promise<Scored[]> {
  const child = spawn(command[0]!, command.slice(1), { cwd });
  await once(child, "spawn").catch((error: unknown) => {
    throw new SettingError(["command"], `it cannot be started: ${messageOf(error)}`);
  });
  const ended = once(child, "close");
  let complaints = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaints = (complaints + text).slice(-KEPT_ERROR_CHARACTERS);
  });
  let sent = 0;
  async function* lines(): AsyncGenerator<string> {
    for await (const batch of candidates) {
      sent += batch.length;
      // In ASCII, so that no reader mistakes the encoding, or a character for the end of a line.
      const json = batch.map(({ text, reference }) => `${JSON.stringify({ text, reference })}\n`).join("");
      yield json.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    }
  }
  const sending = pipeline(Readable.from(lines()), child.stdin).catch((error: unknown) => error);
  const scores: Scored[] = [];
  try {
    for await (const batch of lineBatches({ name: "the command's output", bytes: () => child.stdout })) {
      for (const line of batch) if (line.trim() !== "") scores.push(scoreIn(line.trim(), scores.length + 1, sign));
      onProgress(scores.length);
    }
  } catch (error) {
    child.kill();
    throw error;
  }
  const [[status, signal], broken] = await Promise.all([ended, sending]);
  if (status !== 0) throw new UserError(`the command ended with ${signal ?? `status ${status}`}.\n${complaints}`);
  if (broken || scores.length !== sent)
    throw new UserError(`the command gave ${scores.length} scores for ${broken ? "more than " : ""}${sent} texts.`);
  return scores;
}
