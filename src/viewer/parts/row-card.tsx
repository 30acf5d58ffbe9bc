/** One row. Its columns decide how it is shown: as a pair, a chat, a diff or a text. */
import type { VNode } from "preact";
import type { Row } from "../../index.ts";
import { asText } from "./format.ts";
import { Chat, Diff, type Edit, type Labelled, SideBySide, Text, turnsIn } from "./texts.tsx";

const CHIP_CHARACTERS = 60;
const HEADLINE = /^(score_.*|split|operations|severity)$/;

/** The blocks that show a row's texts, and the columns that they leave. */
function bodyOf(row: Row, search?: string): { blocks: VNode[]; rest: [string, unknown][] } {
  const rest = new Map(Object.entries(row).filter(([, value]) => value !== null && value !== undefined));
  const take = (...names: string[]): Labelled[] | undefined => {
    if (!names.every((name) => typeof rest.get(name) === "string")) return undefined;
    for (const name of names) rest.delete(name);
    return names.map((name) => ({ label: name, text: row[name] as string }));
  };
  const blocks: VNode[] = [];
  const [document] = take("text") ?? [];
  const edits =
    Array.isArray(row.edits) && row.edits.every((edit) => typeof edit?.after === "string") && (row.edits as Edit[]);
  const members =
    Array.isArray(row.texts) && Array.isArray(row.methods) && rest.delete("texts") ? row.texts : undefined;
  if (document && edits && rest.delete("edits")) blocks.push(<Diff text={document.text} edits={edits} />);
  else if (document && row.chosen !== document.text && !members)
    blocks.push(<Text text={document.text} search={search} />);

  const languages = [row.source_lang, row.target_lang] as (string | undefined)[];
  const pair = take("source_text", "target_text")?.map((side, at) => ({
    ...side,
    label: languages[at] ?? side.label,
    lang: languages[at],
  }));
  const group = members?.map((text, at) => ({ label: asText((row.methods as unknown[])[at]), text: asText(text) }));
  const exchange = take("question", "answer") ?? take("prompt", "completion");
  if (exchange) blocks.push(<Chat turns={exchange} search={search} />);
  for (const sides of [pair, group, take("chosen", "rejected")])
    if (sides) blocks.push(<SideBySide sides={sides} search={search} />);
  for (const [name, value] of rest) {
    const turns = name === "prompt_turns" ? undefined : turnsIn(value);
    if (turns && rest.delete(name)) blocks.push(<Chat turns={turns} search={search} />);
  }
  return { blocks, rest: [...rest] };
}

/** What `generate` sent and got. */
function requestOf(fields: Map<string, unknown>): Labelled[] | undefined {
  if (typeof fields.get("reply") !== "string") return undefined;
  const turn = (label: string): Labelled[] => (fields.has(label) ? [{ label, text: asText(fields.get(label)) }] : []);
  const turns = [...(turnsIn(fields.get("prompt_turns")) ?? turn("prompt")), ...turn("reasoning"), ...turn("reply")];
  for (const name of ["prompt_turns", "prompt", "reasoning", "reply"]) fields.delete(name);
  return turns;
}

export function Fields({ fields, search }: { fields: [string, unknown][]; search?: string }): VNode {
  return (
    <dl>
      {fields.map(([name, value]) => (
        <>
          <dt>{name}</dt>
          <dd>
            <Text text={typeof value === "number" ? `${value}` : asText(value)} search={search} />
          </dd>
        </>
      ))}
    </dl>
  );
}

/** Every column that it is given, in full. */
export function RowContents({ row }: { row: Row }): VNode {
  const { blocks, rest } = bodyOf(row);
  const fields = new Map(rest);
  const request = requestOf(fields);
  return (
    <>
      {request && <Chat turns={request} />}
      {request && blocks.length > 0 && <small>Read from the reply</small>}
      {blocks}
      {fields.size > 0 && <Fields fields={[...fields]} />}
    </>
  );
}

interface CardProps {
  row: Row;
  isRejected?: boolean;
  search?: string;
  /** A column to show in the head, beside the scores. */
  featured?: string;
  link?(id: string): string;
}

export function RowCard({ row, isRejected, search, featured, link }: CardProps): VNode {
  const { blocks, rest } = bodyOf(row, search);
  const fields = new Map(rest);
  const request = requestOf(fields);
  const [id, reason, detail] = ["id", ...(isRejected ? ["reason", "detail"] : [])].map((name) => {
    const value = fields.get(name);
    return fields.delete(name) ? asText(value) : undefined;
  });
  const chips = [...fields].filter(
    ([name, value]) => (HEADLINE.test(name) || name === featured) && asText(value).length < CHIP_CHARACTERS,
  );
  const hasNoText = blocks.length === 0 && !request;
  const isRequestTelling = blocks.length === 0 || isRejected;
  return (
    <article class="card row">
      <header>
        {id && (
          <a class="id" href={row.root_id ? link?.(id) : undefined} title={id}>
            {id}
          </a>
        )}
        {reason && <span class="chip loss">{reason}</span>}
        {chips.map(([name, value]) => (
          <span class="chip">
            {name} <b>{asText(value)}</b>
          </span>
        ))}
      </header>
      {detail && <p class="detail">{detail}</p>}
      {blocks}
      {request && isRequestTelling && <Chat turns={request} search={search} />}
      {hasNoText ? (
        <Fields fields={[...fields]} search={search} />
      ) : (
        <details>
          <summary>{request && !isRequestTelling ? "Prompt, reply and other columns" : "Other columns"}</summary>
          {request && !isRequestTelling && <Chat turns={request} search={search} />}
          <Fields fields={[...fields]} search={search} />
        </details>
      )}
    </article>
  );
}
