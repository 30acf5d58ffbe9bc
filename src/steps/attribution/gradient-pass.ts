/** Sends examples through a gradient graph, in batches that fit the device. */
import type { Model } from "../../nn/model.ts";
import { packBatches, SEQUENCES } from "../../nn/models/tokens.ts";
import { type Device, memoryShortage } from "../../nn/runtime/device.ts";
import { Session } from "../../nn/runtime/session.ts";
import { sum } from "../../util/collections.ts";
import { UserError } from "../../util/errors.ts";
import type { Encoded } from "./examples.ts";
import type { GradientGraph, GraphPlan, Module } from "./gradient-graph.ts";
import type { Settings } from "./settings.ts";

const BATCH_TOKENS = { cpu: [1024], cuda: [4096, 2048, 1024], webgpu: [1024] };

export interface Job {
  model: Model;
  modules: Module[];
  device: Device;
  maxTokens: number;
  settings: Settings;
}

export interface Passed<Item> {
  item: Item;
  loss: number;
  /** What the loss and its gradient were multiplied by, for the loss reduction. `values` are not. */
  scale: number;
  values: Float32Array;
}

export class GradientPass {
  private session?: Session<"losses" | "values">;
  private readonly graph: GradientGraph;
  readonly batchTokens: number;
  readonly recomputesLayers: boolean;

  /** Takes the quickest way that fits in memory, and refuses if there is none. Nothing is loaded yet. */
  constructor(
    private readonly job: Job,
    build: (plan: GraphPlan) => GradientGraph,
    private readonly maxExamples: number,
  ) {
    const { device, maxTokens, settings } = job;
    let shortage: string | undefined;
    for (const recomputeLayers of [false, true]) {
      const graph = build({ ...job, recomputeLayers });
      for (const batchTokens of settings.batch_tokens ? [settings.batch_tokens] : BATCH_TOKENS[device.provider]) {
        const sizes = (name: string): number => (name === SEQUENCES ? maxExamples : Math.max(batchTokens, maxTokens));
        shortage = memoryShortage(device, Object.values(graph.outputs), sizes);
        if (shortage) continue;
        [this.graph, this.batchTokens, this.recomputesLayers] = [graph, batchTokens, recomputeLayers];
        return;
      }
    }
    throw new UserError(`${shortage} What is not weights grows with "max_tokens" and "batch_tokens".`);
  }

  /** The results of each batch, in no set order. */
  async *run<Item extends { encoded: Encoded }>(items: readonly Item[]): AsyncGenerator<Passed<Item>[]> {
    const { device, settings } = this.job;
    for (const batch of packBatches(items, ({ encoded }) => encoded.ids.length, this.batchTokens, this.maxExamples)) {
      this.session ??= await Session.open(this.graph.outputs, device);
      const { losses, values } = await this.session.run(this.graph.tokens.feeds(batch.map(({ encoded }) => encoded)));
      if (!Number.isFinite(sum(losses) + sum(values))) {
        const advice = device.precision === "fp16" ? 'Set "precision" to fp32 or bf16.' : "Its weights may be damaged.";
        throw new UserError(`The model gave a loss or a gradient that is not finite. ${advice}`);
      }
      const width = values.length / batch.length;
      let end = 0;
      yield batch.map((item, index) => {
        const count = item.encoded.targets.length;
        const scale = settings.loss_reduction === "mean" ? 1 / count : 1;
        end += count;
        const loss = scale * sum(losses.subarray(end - count, end));
        return { item, loss, scale, values: values.subarray(index * width, (index + 1) * width) };
      });
    }
  }

  async close(): Promise<void> {
    await this.session?.close();
    this.session = undefined;
  }
}
