/** Ctrl-C ends a run at once, which loses nothing but replies on their way. So in a paid step, the first one awaits those. */
import type { Pipeline, RunEvent } from "../index.ts";
import { Interrupted } from "../util/errors.ts";

export class Interruption {
  private readonly controller = new AbortController();
  readonly signal = this.controller.signal;

  constructor(
    private readonly pipeline: Pipeline,
    private readonly clearLine: () => void,
  ) {}

  private readonly stop = (): void => {
    this.clearLine();
    console.error("Waiting for the replies on their way, which are paid for. Press Ctrl-C again to drop them.");
    this.controller.abort(new Interrupted('Stopped. "corpusmith run" resumes.'));
  };

  follow(event: RunEvent): void {
    if (event.type !== "start") return;
    process.off("SIGINT", this.stop);
    const { definition, settings } = this.pipeline.steps.find(({ name }) => name === event.steps[0])!;
    const isEmbedded = (settings as { model?: { api?: string } }).model?.api === "local";
    if (definition.isPaid && !isEmbedded) process.once("SIGINT", this.stop);
  }

  end(): void {
    process.off("SIGINT", this.stop);
    this.clearLine();
  }
}
