/** Request files within a provider's limits, and the result files that answer them. */
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { ByteSource } from "../formats/encoding.ts";
import { lineBatches } from "../formats/lines.ts";
import { UserError } from "../util/errors.ts";
import type { Ticket } from "../util/tasks.ts";
import { type ChatTask, estimatedTokens } from "./chat.ts";
import { type BatchProtocol, type JobResult, ticketOf, wireId } from "./protocols/protocol.ts";
import type { Sending } from "./sending.ts";

export interface Part {
  ids: string[];
  tokens: number;
  /** The most that it can cost, where there is a cap. */
  reserved: number;
}

const WRITE_BYTES = 1 << 20;

/** Takes tasks from a stream, a file's worth at a time. */
export class PartWriter {
  isOverBudget = false;
  private held?: ChatTask;

  constructor(
    private readonly sending: Sending,
    private readonly tasks: AsyncIterator<ChatTask>,
  ) {}

  /** `committed` is what earlier parts may yet cost. Undefined when no task is left, or none can be afforded. */
  async write(path: string, maxTokens: number, committed: number): Promise<Part | undefined> {
    const { protocol, budget } = this.sending;
    const { maxRequests, maxBytes, line } = protocol.batch;
    const part: Part = { ids: [], tokens: 0, reserved: 0 };
    let [text, bytes] = ["", 0];
    while (part.ids.length < maxRequests) {
      this.held ??= (await this.tasks.next()).value;
      const task = this.held;
      if (!task) break;
      const [id, tokens] = [wireId(task), estimatedTokens(task.request)];
      const json = `${JSON.stringify(line(id, task))}\n`;
      const cost = budget?.worstCost(task.request, true) ?? 0;
      bytes += Buffer.byteLength(json);
      this.isOverBudget = budget?.fits(committed + part.reserved + cost) === false;
      if (this.isOverBudget || (part.ids.length > 0 && (bytes > maxBytes || part.tokens + tokens > maxTokens))) break;
      if (part.ids.length === 0) {
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, "");
      }
      part.ids.push(id);
      part.tokens += tokens;
      part.reserved += cost;
      this.held = undefined;
      text += json;
      if (text.length < WRITE_BYTES) continue;
      appendFileSync(path, text);
      text = "";
    }
    if (part.ids.length === 0) return undefined;
    appendFileSync(path, text);
    return part;
  }
}

/** Streams a result file. A line that is not JSON is passed over, so that the paid results after it are kept. */
export async function* resultsIn(
  batch: BatchProtocol,
  file: ByteSource,
): AsyncGenerator<(JobResult & { ticket?: Ticket })[]> {
  let [lines, identified] = [0, 0];
  for await (const texts of lineBatches(file)) {
    const results = texts
      .filter((text) => text.trim() !== "")
      .flatMap((text) => {
        lines++;
        try {
          const result = batch.result(JSON.parse(text));
          if (result.id !== undefined) identified++;
          return [{ ...result, ticket: ticketOf(result.id) }];
        } catch {
          return [];
        }
      });
    yield results;
  }
  if (lines > 0 && identified === 0)
    throw new UserError(`No line of ${file.name} has the id of its request, so its results cannot be matched to rows.`);
}
