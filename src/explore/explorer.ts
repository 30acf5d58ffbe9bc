/** The questions that the viewer and the report ask of a project. Requests and answers are plain data. */
import * as z from "zod";
import type { Pipeline } from "../engine/pipeline.ts";
import { openForReading } from "../engine/reading.ts";
import { withOptions } from "../engine/validation.ts";
import type { Row } from "../sql/database.ts";
import { type Trace, traceRow } from "../store/trace.ts";
import {
  type Histogram,
  histogramOf,
  histogramRequest,
  type Sides,
  sidesOf,
  thresholdRequest,
} from "./distribution.ts";
import { type Heat, heatOf, heatRequest, type Leaders, leadersOf, leadersRequest } from "./influence.ts";
import { type Outline, outlineOf } from "./outline.ts";
import { type Page, pageOf, pageRequest } from "./paging.ts";
import { Scans } from "./scans.ts";
import { Shelf } from "./shelf.ts";
import { type Curves, curvesOf, figuresOf, type Operations, operationsOf } from "./summaries.ts";

const FOLLOWED_DESCENDANTS = 3;
const stepRequest = z.object({ step: z.string() });

type Question<Schema extends z.ZodType, Answer> = (request: z.input<Schema>) => Promise<Answer>;

/** An answer with a `share` below 1 covers only that share of the rows. Asking again goes on from there. */
export interface Questions {
  /** Also makes the later answers follow any new runs. */
  outline(request?: object): Promise<Outline>;
  page: Question<typeof pageRequest, Page>;
  histogram: Question<typeof histogramRequest, Histogram>;
  sides: Question<typeof thresholdRequest, Sides>;
  operations: Question<typeof stepRequest, Operations>;
  curves: Question<typeof stepRequest, Curves>;
  figures: Question<typeof stepRequest, Row[]>;
  heat: Question<typeof heatRequest, Heat>;
  leaders: Question<typeof leadersRequest, Leaders>;
  lineage(request: { id: string }): Promise<Trace>;
}

export interface Explorer {
  ask: Questions;
  close(): Promise<void>;
}

/** `load` is called again for each outline, so that an edited config shows. */
export async function explore(load: () => Pipeline): Promise<Explorer> {
  const pipeline = load();
  const { database, close } = await openForReading(pipeline);
  let shelf: Shelf;
  try {
    shelf = new Shelf(database, pipeline, load);
    await shelf.refresh();
  } catch (error) {
    close();
    throw error;
  }
  const scans = new Scans(shelf);
  // A connection runs one statement at a time.
  let last: Promise<unknown> = Promise.resolve();
  const inTurn =
    <Request, Answer>(schema: z.ZodType<Request>, answer: (request: Request) => Promise<Answer>) =>
    (given: unknown = {}): Promise<Answer> => {
      const next = last.then(() => withOptions(schema, given, async (request) => answer(request)));
      last = next.catch(() => {});
      return next;
    };
  const ask: Questions = {
    outline: inTurn(z.object({}), () => outlineOf(shelf)),
    page: inTurn(pageRequest, (request) => pageOf(shelf, scans, request)),
    histogram: inTurn(histogramRequest, (request) => histogramOf(shelf, scans, request)),
    sides: inTurn(thresholdRequest, (request) => sidesOf(shelf, scans, request)),
    operations: inTurn(stepRequest, ({ step }) => operationsOf(shelf, scans, step)),
    curves: inTurn(stepRequest, ({ step }) => curvesOf(shelf, step)),
    figures: inTurn(stepRequest, ({ step }) => figuresOf(shelf, step)),
    heat: inTurn(heatRequest, (request) => heatOf(shelf, scans, request)),
    leaders: inTurn(leadersRequest, (request) => leadersOf(shelf, request)),
    lineage: inTurn(z.object({ id: z.string() }), ({ id }) =>
      traceRow(database, shelf.project, shelf.runs, id, FOLLOWED_DESCENDANTS),
    ),
  };
  return { ask, close: () => last.then(close) };
}
