/** A row's text, in the form that suits it. Data only ever goes into text nodes. */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { asText } from "./format.ts";

const FOLDED_CHARACTERS = 700;
const CONTEXT_CHARACTERS = 160;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/gu;

/** By most of its letters. A browser goes by the first, which in Arabic news is often a Latin name. */
function directionOf(text: string): "rtl" | "ltr" {
  const letters = text.slice(0, 1000).replace(/\P{L}/gu, "");
  return 2 * (letters.match(RIGHT_TO_LEFT)?.length ?? 0) > letters.length ? "rtl" : "ltr";
}

function marked(text: string, search = ""): ComponentChildren {
  if (!search) return text;
  const pieces = text.split(new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? <mark>{piece}</mark> : piece));
}

export function Text({ text, lang, search = "" }: { text: string; lang?: string; search?: string }): VNode {
  const [isOpen, setOpen] = useState(false);
  const isFolded = !isOpen && text.length > 1.3 * FOLDED_CHARACTERS;
  const found = text.toLowerCase().indexOf(search.toLowerCase());
  const from = isFolded && found + search.length > FOLDED_CHARACTERS ? Math.max(0, found - CONTEXT_CHARACTERS) : 0;
  const shown = isFolded ? `${from > 0 ? "…" : ""}${text.slice(from, from + FOLDED_CHARACTERS).toWellFormed()}…` : text;
  return (
    <div class="text" lang={lang} dir={directionOf(text)}>
      {text.trim() ? marked(shown.trim(), search) : <span class="quiet">empty</span>}
      {isFolded && (
        <button type="button" class="more" onClick={() => setOpen(true)}>
          show all
        </button>
      )}
    </div>
  );
}

export interface Labelled {
  label: string;
  text: string;
  lang?: string;
}

export function SideBySide({ sides, search }: { sides: Labelled[]; search?: string }): VNode {
  return (
    <div class="sides">
      {sides.map(({ label, text, lang }) => (
        <div>
          <small>{label}</small>
          <Text text={text} lang={lang} search={search} />
        </div>
      ))}
    </div>
  );
}

/** The turns of a list of messages, in OpenAI's layout or ShareGPT's. */
export function turnsIn(value: unknown): Labelled[] | undefined {
  if (!Array.isArray(value) || value.length === 0) return undefined;
  const turns = value.map((turn) => ({ label: turn?.role ?? turn?.from, content: turn?.content ?? turn?.value }));
  if (!turns.every(({ label }) => typeof label === "string") || turns.every(({ content }) => content == null))
    return undefined;
  return turns.map(({ label, content }) => ({ label, text: asText(content ?? "") }));
}

export function Chat({ turns, search }: { turns: Labelled[]; search?: string }): VNode {
  const sideOf = (role: string): string => (/^(user|human|prompt|question|system)$/.test(role) ? "asks" : "answers");
  return (
    <div class="chat">
      {turns.map(({ label, text }) => (
        <div class={`turn ${sideOf(label)}`}>
          <small>{label}</small>
          <Text text={text} search={search} />
        </div>
      ))}
    </div>
  );
}

export interface Edit {
  operation: string | null;
  start: number;
  end: number;
  before: string;
  after: string;
}

/** A perturbed text with what was taken out of it. Edits count code points of the parent. */
export function Diff({ text, edits }: { text: string; edits: Edit[] }): VNode {
  const [isOpen, setOpen] = useState(false);
  const points = [...text];
  const context = (from: number, to: number): ComponentChildren => {
    const [head, tail] = [from > 0 ? CONTEXT_CHARACTERS : 0, to < points.length ? CONTEXT_CHARACTERS : 0];
    const between = (start: number, end: number): string => points.slice(start, end).join("");
    if (isOpen || to - from < head + tail + CONTEXT_CHARACTERS) return between(from, to);
    const gap = (
      <button type="button" class="more" onClick={() => setOpen(true)}>
        …
      </button>
    );
    return [between(from, from + head), gap, between(to - tail, to)];
  };
  let [place, parentPlace] = [0, 0];
  const pieces = edits.map(({ operation, start, end, before, after }) => {
    const [from, to] = [place, place + start - parentPlace];
    [place, parentPlace] = [to + [...after].length, end];
    return [
      context(from, to),
      before && <del title={operation ?? undefined}>{before}</del>,
      after && <ins title={operation ?? undefined}>{after}</ins>,
    ];
  });
  return (
    <div class="text" dir={directionOf(text)}>
      {pieces}
      {context(place, points.length)}
    </div>
  );
}
