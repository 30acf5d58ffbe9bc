/** The viewer's page. */
import { render, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Outline } from "../../index.ts";
import { formatCount } from "../../util/units.ts";
import { Graph, Totals } from "../parts/graph.tsx";
import { useAnswer } from "./answers.tsx";
import { Lineage } from "./lineage.tsx";
import { linkTo, type Route, rejectsLink, rowLink, useRoute } from "./route.ts";
import { StepPage } from "./step.tsx";

const REFRESH_MS = 1000;

function Sidebar({ outline: { name, steps }, route }: { outline: Outline; route: Route }): VNode {
  const find = (event: Event & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    location.hash = rowLink(`${new FormData(event.currentTarget).get("id")}`.trim());
  };
  return (
    <aside>
      <a class="brand" href={linkTo({})}>
        <small>corpusmith</small>
        <b>{name}</b>
      </a>
      <nav>
        <a href={linkTo({})} aria-current={!route.step && !route.row}>
          Pipeline
        </a>
        {steps.map(({ step, state, kept }) => (
          <a key={step} href={linkTo({ step })} aria-current={route.step === step} title={state}>
            <i class={`dot ${state}`} />
            <span>{step}</span>
            <small>{kept !== undefined && formatCount(kept)}</small>
          </a>
        ))}
      </nav>
      <form onSubmit={find}>
        <input name="id" placeholder="Trace a row by id" aria-label="Trace a row by id" />
      </form>
    </aside>
  );
}

function Content({ outline: { steps }, route }: { outline: Outline; route: Route }): VNode {
  const step = steps.find((each) => each.step === route.step);
  if (route.row) return <Lineage key={route.row} id={route.row} steps={steps} />;
  if (step) return <StepPage step={step} route={route} />;
  const link = (name: string, reason?: string): string =>
    reason === undefined ? linkTo({ step: name }) : rejectsLink(name, reason);
  return (
    <>
      <h1>Pipeline</h1>
      <Totals steps={steps} />
      <Graph steps={steps} link={link} />
    </>
  );
}

function App(): VNode {
  const route = useRoute();
  const [tick, setTick] = useState(0);
  const { answer, error } = useAnswer("outline", {}, tick);
  const last = useRef(answer);
  last.current = answer ?? last.current;
  const outline = last.current;
  useEffect(() => void setInterval(() => document.hidden || setTick(Date.now()), REFRESH_MS), []);
  useEffect(() => void scrollTo(0, 0), [route.step, route.row, route.view, route.offset]);
  useEffect(() => {
    document.title = [route.step, outline?.name, "corpusmith"].filter(Boolean).join(" · ");
  }, [route.step, outline?.name]);
  const problem = error ?? outline?.problem;
  return (
    <div class="app">
      {outline && <Sidebar outline={outline} route={route} />}
      <main>
        {problem && <p class="problem">{problem}</p>}
        {outline && <Content outline={outline} route={route} />}
      </main>
    </div>
  );
}

render(<App />, document.body);
