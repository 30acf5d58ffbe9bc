/** The columns that `generate` makes, and the rows that it makes of replies. */

import { BY_EARLIER_RELEASE } from "../../engine/columns.ts";
import type { RowColumns, StepContext, Verdict } from "../../engine/step.ts";
import type { ChatRequest, Reply } from "../../llm/chat.ts";
import { type ReplyReader, readReply } from "../../llm/reading.ts";
import type { Row } from "../../sql/database.ts";
import { type Column, columnNamed, HIDDEN_PREFIX, holdsPairs, LINEAGE } from "../../store/record.ts";
import { DETAIL, REASON } from "../../store/table.ts";
import { SettingError } from "../../util/errors.ts";
import type { GenerateSettings } from "./generate-settings.ts";
import { type PairMaker, pairMaker } from "./generated-pair.ts";

const TURNS = 'STRUCT("role" VARCHAR, "content" VARCHAR)[]';
const RECORDS = ["prompt", "prompt_turns", "reply", "reasoning", "sample_index"] as const;

export class GeneratedRows {
  readonly columns: Omit<RowColumns, "reads"> & { reads: string[] };
  /** The columns that record a request, under the names that they have here. */
  private readonly names: Record<(typeof RECORDS)[number], string>;
  readonly pair?: PairMaker;
  private readonly branches: boolean;

  constructor(
    private readonly context: StepContext<GenerateSettings>,
    private readonly reader: ReplyReader,
    private readonly hasTurns: boolean,
  ) {
    const { input, settings, name: step } = context;
    this.pair = settings.pair && pairMaker(settings.pair, input, reader);
    this.branches =
      settings.children || reader.isList || settings.n > 1 || (this.pair !== undefined && holdsPairs(input));
    for (const column of reader.columns) this.checkField(column);
    // An earlier round's record gives way. A column of the user's, or an extracted one, keeps its name.
    const isExportedRound = ["prompt", "reply", "reasoning"].every(
      (name) => columnNamed(input, name)?.by === BY_EARLIER_RELEASE,
    );
    const isTaken = (name: string): boolean => {
      const existing = columnNamed(input, name);
      return (
        columnNamed(reader, name) !== undefined || (existing !== undefined && !existing.isRecord && !isExportedRound)
      );
    };
    this.names = Object.fromEntries(
      RECORDS.map((name) => [name, isTaken(name) ? `${step}_${name}` : name]),
    ) as typeof this.names;
    const types = { prompt_turns: hasTurns && TURNS, sample_index: settings.n > 1 && "INTEGER" } as Record<
      string,
      string | false
    >;
    const records = RECORDS.filter((name) => types[name] !== false).map((name) => ({
      name: this.names[name],
      type: (types[name] ?? "VARCHAR") as string,
      isRecord: true,
    }));
    const numbered = this.branches && settings.numbering && columnNamed(input, settings.numbering);
    if (settings.numbering && !columnNamed(input, settings.numbering))
      throw new SettingError(["numbering"], `the input has no column "${settings.numbering}".`);
    const own: Column[] = [...reader.columns, ...(this.pair?.columns ?? []), ...records];
    this.columns = {
      reads: [...(this.pair?.reads ?? []), ...(numbered ? [numbered.name] : [])],
      ...(this.branches ? { children: own } : { adds: own }),
      edits: numbered ? [numbered.name] : [],
      isBulky: true,
      languages: this.pair?.languages,
    };
  }

  private checkField({ name }: Column): void {
    const { input, overwrite, settings } = this.context;
    const key = [settings.extract ? "extract" : settings.schema ? "schema" : "output"];
    if (LINEAGE.includes(name.toLowerCase()) || name.startsWith(HIDDEN_PREFIX))
      throw new SettingError(key, `"${name}" is a lineage column. Choose another name.`);
    if (
      columnNamed(this.reader, name) !==
      this.reader.columns.findLast((other) => other.name.toLowerCase() === name.toLowerCase())
    ) {
      throw new SettingError(key, `it gives two columns named "${name}".`);
    }
    const existing = columnNamed(input, name);
    // A child's text is its own, and its parent keeps the old one.
    if (!existing || overwrite || (this.branches && name === "text")) return;
    throw new SettingError(
      key,
      `the input has a column "${existing.name}" already. Choose another name, or set "overwrite: true" on this step.`,
    );
  }

  verdict(row: Row, replies: Reply[], requests: ChatRequest[]): Verdict {
    const { names, reader, pair } = this;
    const { settings } = this.context;
    const made: Row[] = [];
    replies.forEach((reply, sample) => {
      const { messages } = requests[sample]!;
      for (const item of readReply(reader, reply)) {
        const values: Row =
          "fault" in item ? { [REASON]: item.fault.reason, [DETAIL]: item.fault.detail } : item.values;
        if (pair && "values" in item) Object.assign(values, pair.values(row, item.values, reply.text!));
        values[names.prompt] = (messages.findLast(({ role }) => role === "user") ?? messages.at(-1)!).content;
        values[names.reply] = reply.text;
        values[names.reasoning] = reply.reasoning;
        if (this.hasTurns) values[names.prompt_turns] = messages;
        if (settings.n > 1) values[names.sample_index] = sample;
        made.push(values);
      }
    });
    const [first] = made as [Row];
    // A reply that gave nothing rejects the row itself. Where there is more, each failure is a rejected child.
    if (!this.branches || (made.length === 1 && first[REASON])) {
      return { reason: first[REASON] as string | undefined, detail: first[DETAIL] as string | undefined, set: first };
    }
    for (const name of this.columns.edits!) {
      for (const [birth, child] of made.entries()) child[name] = `${row[name]}_${String(birth).padStart(3, "0")}`;
    }
    return { children: made };
  }
}
