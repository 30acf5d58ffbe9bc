import type { Stop } from "../util/tasks.ts";
import { formatCost } from "../util/units.ts";
import { type ChatBacklog, type ChatRequest, LEAST_THINKING_BUDGET, outputLimit, promptBytes } from "./chat.ts";
import type { Pricer } from "./prices.ts";

/** Under a cost cap every request needs a limit, or nothing would bound its cost. */
export const CAPPED_MAX_TOKENS = 4096;

/** Keeps spending under a cap. A request is sent only if the most that it can cost fits beside those under way. */
export class Budget {
  private reserved = 0;
  private holders = 0;
  private dearest = 0;
  private hasSeenBill = false;
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly cap: number,
    private readonly backlog: Pick<ChatBacklog, "cost">,
    private readonly price: Pricer,
  ) {}

  worstCost(request: ChatRequest, isBatch = false): number {
    const input = promptBytes(request);
    const thinkingBudget = request.thinkingBudget && Math.max(request.thinkingBudget, LEAST_THINKING_BUDGET);
    const output = outputLimit({ ...request, thinkingBudget }, CAPPED_MAX_TOKENS)!;
    const bound = this.price({ input, cacheWrite: input, output }, isBatch);
    // A server may bill more than the request allows, so what it has billed counts too.
    return Math.max(bound, this.dearest);
  }

  fits(cost: number): boolean {
    return this.backlog.cost + this.reserved + cost <= this.cap;
  }

  /** Waits until the request fits, and returns what is set aside for it; undefined if it never will. */
  async reserve(request: ChatRequest): Promise<number | undefined> {
    // The first request goes alone, to show how the server bills.
    while (this.holders > 0 && (!this.hasSeenBill || !this.fits(this.worstCost(request)))) {
      await new Promise<void>((resolve) => this.waiting.push(resolve));
    }
    const cost = this.worstCost(request);
    if (!this.fits(cost)) return undefined;
    this.reserved += cost;
    this.holders++;
    return cost;
  }

  release(reserved: number, billed: number): void {
    this.hasSeenBill = true;
    this.dearest = Math.max(this.dearest, billed);
    this.reserved = --this.holders > 0 ? this.reserved - reserved : 0;
    for (const wake of this.waiting.splice(0)) wake();
  }

  get stop(): Stop {
    return {
      why: `Stopped at ${formatCost(this.backlog.cost)}, since one more reply could pass max_cost. Raise it to go on.`,
    };
  }
}
