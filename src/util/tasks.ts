/** Costly work, as those who compute it see it. */

/** Names one result: a request, and which try at it this is, from 0. */
export interface Ticket {
  /** 32 hex digits. */
  key: string;
  attempt: number;
}

export interface Task<Request> extends Ticket {
  request: Request;
}

/** The distinct requests of a step's rows that have no result yet. */
export interface Backlog<Request, Result> {
  readonly size: number;
  /** Of the results that the rows have so far. */
  readonly cost: number;
  /** Streams them in row order. Each call starts again, without those recorded since. */
  tasks(): AsyncIterable<Task<Request>[]>;
  wants(ticket: Ticket): boolean;
  /** Says that a try is under way from an earlier run. Returns whether a row waits for it. */
  expect(ticket: Ticket): boolean;
  /** Once the promise settles, killing the process cannot lose the result. */
  record(ticket: Ticket, result: Result): Promise<void>;
  /** Makes all that is recorded safe from a power cut too. */
  flush(): void;
}

/** Why some requests were left without a result. Their rows are pending. */
export interface Stop {
  why: string;
  /** The results are on their way, so the steps after this one wait for a later run. */
  isUnderWay?: boolean;
}
