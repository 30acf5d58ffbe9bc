/** Decides which server takes a request, and when. Each has a window that grows with replies and halves when it pushes back. */
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const FIRST_WINDOW = 8;

export class Server {
  active = 0;
  window: number;
  pausedUntil = 0;
  /** Rounds of failed connections in a row. */
  outages = 0;
  private shrunkAt = 0;

  constructor(
    readonly origin: string,
    readonly path: string,
    private readonly limit: number,
  ) {
    this.window = Math.min(limit, FIRST_WINDOW);
  }

  grow(): void {
    this.window = Math.min(this.limit, this.window + (this.shrunkAt === 0 ? 1 : 1 / this.window));
  }

  /** Requests that were already under way at the last shrink tell nothing new. Returns whether this one did. */
  shrink(sentAt: number, pauseMs = 0): boolean {
    const now = performance.now();
    this.pausedUntil = Math.max(this.pausedUntil, now + pauseMs);
    if (sentAt < this.shrunkAt) return false;
    this.window = Math.max(1, this.window / 2);
    this.shrunkAt = now;
    return true;
  }
}

export class Servers {
  readonly all: Server[];
  private readonly waiting: ((server: Server | undefined) => void)[] = [];
  private timer?: NodeJS.Timeout;
  private readonly closing = new AbortController();

  constructor(urls: string[], limit: number) {
    this.all = urls.map((url) => new Server(new URL(url).origin, new URL(url).pathname, limit));
    setMaxListeners(0, this.closing.signal);
  }

  /** Undefined once they are closed. */
  take(): Promise<Server | undefined> {
    return new Promise((resolve) => {
      this.waiting.push(resolve);
      this.handOut();
    });
  }

  release(server: Server): void {
    server.active--;
    this.handOut();
  }

  /** Ends early once they are closed. */
  async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.closing.signal }).catch(() => {});
  }

  close(): void {
    this.closing.abort();
    clearTimeout(this.timer);
    this.handOut();
  }

  private handOut(): void {
    if (this.closing.signal.aborted) for (const resolve of this.waiting.splice(0)) resolve(undefined);
    const now = performance.now();
    while (this.waiting.length > 0) {
      let best: Server | undefined;
      for (const server of this.all) {
        const isFree = server.pausedUntil <= now && server.active + 1 <= server.window;
        if (isFree && (!best || server.active < best.active)) best = server;
      }
      if (!best) break;
      best.active++;
      this.waiting.shift()!(best);
    }
    if (this.waiting.length === 0) return;
    const pauses = this.all.map(({ pausedUntil }) => pausedUntil - now).filter((left) => left > 0);
    clearTimeout(this.timer);
    if (pauses.length > 0) this.timer = setTimeout(() => this.handOut(), Math.min(...pauses) + 1);
  }
}
