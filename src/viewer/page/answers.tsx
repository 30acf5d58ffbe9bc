/** Asks the server, and shows that an answer is late, partial or a failure. */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Questions } from "../../index.ts";

type Request<Name extends keyof Questions> = Parameters<Questions[Name]>[0];
type AnswerTo<Name extends keyof Questions> = Awaited<ReturnType<Questions[Name]>>;

export interface Asked<Answer> {
  /** Until a new one arrives, the last request's. */
  answer?: Answer;
  error?: string;
  isBusy: boolean;
}

async function ask(name: string, request: string): Promise<Omit<Asked<{ share?: number }>, "isBusy">> {
  try {
    const response = await fetch(`api/${name}?q=${encodeURIComponent(request)}`);
    return response.ok ? { answer: await response.json() } : { error: await response.text() };
  } catch {
    return { error: 'The viewer has stopped. Start it again with "corpusmith view".' };
  }
}

/**
 * Asks again when the request or `version` changes, and for as long as the answer is partial. One request is out at a
 * time, so a slider that is dragged leaves no queue behind it.
 */
export function useAnswer<Name extends keyof Questions>(
  name: Name,
  request: Request<Name>,
  version?: unknown,
): Asked<AnswerTo<Name>> {
  const text = JSON.stringify(request);
  const [got, setGot] = useState<Asked<unknown> & { text?: string }>({ isBusy: true });
  const last = useRef(Promise.resolve());
  useEffect(() => {
    let isWanted = true;
    last.current = last.current.then(async () => {
      for (let isBusy = true; isBusy && isWanted;) {
        const reply = await ask(name, text);
        isBusy = (reply.answer?.share ?? 1) < 1;
        setGot({ ...reply, isBusy, text });
      }
    });
    return () => {
      isWanted = false;
    };
  }, [name, text, version]);
  return { ...got, isBusy: got.isBusy || got.text !== text } as Asked<AnswerTo<Name>>;
}

export function Answered<Answer>({
  asked,
  children,
}: {
  asked: Asked<Answer>;
  children(answer: Answer): ComponentChildren;
}): VNode {
  const { answer, error, isBusy } = asked;
  const share = (answer as { share?: number } | undefined)?.share ?? 1;
  return (
    <div class="answer" aria-busy={isBusy}>
      {share < 1 && <progress class="reading" value={share} />}
      {error && <p class="problem">{error}</p>}
      {answer !== undefined && children(answer)}
    </div>
  );
}
