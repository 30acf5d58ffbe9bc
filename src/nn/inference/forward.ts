/** Runs a frozen model forwards over sequences, packed into batches with no padding. */
import { UserError } from "../../util/errors.ts";
import type { Tensor } from "../graph/tensor.ts";
import type { Model } from "../model.ts";
import { Parts } from "../models/parts.ts";
import { packBatches, Tokens } from "../models/tokens.ts";
import { type Device, memoryShortage } from "../runtime/device.ts";
import { Session } from "../runtime/session.ts";
import type { Tokenizer } from "../tokenizer.ts";

const BATCH_TOKENS = { cpu: 1024, cuda: 8192, webgpu: 2048 };

export type LongTextRule = "window" | "truncate" | "reject";

/** A model, and how to run it. */
export interface Loaded {
  model: Model;
  tokenizer: Tokenizer;
  device: Device;
  maxTokens: number;
  longTexts: LongTextRule;
  batchTokens?: number;
}

export interface Sequence {
  ids: readonly number[];
  /** For a pair of texts: which of the two each token is of. */
  segments?: number[];
}

export class Forward<S extends Sequence> {
  private session?: Promise<Session<"output">>;
  private readonly tokens: Tokens<S>;
  private readonly output: Tensor;
  private readonly batchTokens: number;

  /** `build` gives a matrix with `rowsOf(sequence)` rows for each sequence in turn. No weight is loaded yet. */
  constructor(
    private readonly loaded: Loaded,
    build: (hidden: Tensor, parts: Parts, tokens: Tokens<S>) => Tensor,
    private readonly rowsOf: (sequence: S) => number,
  ) {
    const { model, device, maxTokens, batchTokens } = loaded;
    const weights = model.frozenWeights(device.matrixType);
    const backbone = new Parts(weights, { usesIntegers: device.precision === "int8" });
    this.tokens = new Tokens(device.attentionRows, device.provider === "cpu");
    this.output = build(model.architecture.hidden(backbone, this.tokens), new Parts(weights), this.tokens);
    this.batchTokens = batchTokens ?? BATCH_TOKENS[device.provider];
    const shortage = memoryShortage(device, [this.output], () => Math.max(this.batchTokens, maxTokens));
    if (shortage) throw new UserError(`${shortage} What is not weights grows with "max_tokens" and "batch_tokens".`);
  }

  /** The output for each sequence of each group. */
  async run(groups: readonly S[][]): Promise<Float32Array[][]> {
    const outputs = new Map<S, Float32Array>();
    for (const batch of packBatches(groups.flat(), ({ ids }) => ids.length, this.batchTokens)) {
      this.session ??= Session.open({ output: this.output }, { ...this.loaded.device, isForwardOnly: true });
      const { output } = await (await this.session).run(this.tokens.feeds(batch));
      const width = this.output.shape[1] as number;
      let end = 0;
      for (const sequence of batch) {
        const start = end;
        end += this.rowsOf(sequence) * width;
        outputs.set(sequence, output.subarray(start, end));
      }
    }
    return groups.map((group) => group.map((sequence) => outputs.get(sequence)!));
  }

  async close(): Promise<void> {
    await (await this.session?.catch(() => undefined))?.close();
  }
}
