/** Saves a scorer as a model folder that transformers loads as it is. Adapters are merged into their weights. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readJson, writeJson } from "../../util/files.ts";
import { readTensor, WEIGHTS_FILE } from "../checkpoint/safetensors.ts";
import { type LazyTensor, writeSafetensors } from "../checkpoint/safetensors-writer.ts";
import { add, matmul } from "../graph/ops.ts";
import { input, isPrimitive, type Tensor } from "../graph/tensor.ts";
import { CONFIG_FILE, type Model } from "../model.ts";
import type { RawConfig } from "../models/config.ts";
import { Parts } from "../models/parts.ts";
import { Tokens } from "../models/tokens.ts";
import { Session } from "../runtime/session.ts";
import type { Tokenizer } from "../tokenizer.ts";
import { TOKENIZER_FILE, TOKENIZER_FILES } from "../tokenizer-files.ts";
import { headTensors, SCORER_KEY } from "./heads.ts";
import { type Design, HEAD, LORA } from "./network.ts";
import type { Objective } from "./objectives.ts";
import { type Parameters, partOf } from "./parameters.ts";

/** The class names of transformers, where they are not the model's type with a capital. */
const FAMILIES: Record<string, string> = { gpt2: "GPT2", distilbert: "DistilBert", "xlm-roberta": "XLMRoberta" };

export interface Scorer {
  model: Model;
  tokenizer: Tokenizer;
  design: Design;
  objective: Objective;
  maxTokens: number;
}

/** The end of its class's name in transformers. */
export function taskOf({ pooling }: Design): string {
  return pooling === "mean" ? "ForTokenClassification" : "ForSequenceClassification";
}

/** transformers pools the last token that is not padding. So a token that closes every text must not count as padding. */
async function paddingId({ tokenizer }: Scorer): Promise<number | null> {
  return tokenizer.paddingId === (await tokenizer.encode("a")).ids.at(-1) ? null : tokenizer.paddingId;
}

async function configOf(scorer: Scorer): Promise<RawConfig> {
  const { model, design, objective } = scorer;
  const { torch_dtype, num_labels, auto_map, _name_or_path, ...config } = model.config;
  const type = config.model_type as string;
  return {
    ...config,
    ...(design.pooling === "last" && { pad_token_id: await paddingId(scorer) }),
    architectures: [(FAMILIES[type] ?? type[0]!.toUpperCase() + type.slice(1)) + taskOf(design)],
    dtype: "float32",
    torch_dtype: "float32",
    id2label: { 0: "score" },
    label2id: { score: 0 },
    problem_type: objective === "binary" ? "multi_label_classification" : "regression",
    [SCORER_KEY]: { objective, pooling: design.pooling },
  };
}

/** The backbone's weights by name, and whether each is a linear layer's that is stored as [inputs, outputs]. */
function backboneWeights({ architecture }: Model): Map<string, { shape: readonly number[]; isInputsFirst: boolean }> {
  const found: ReturnType<typeof backboneWeights> = new Map();
  const source = (name: string, shape: readonly number[]): Tensor => {
    found.set(name, { shape, isInputsFirst: false });
    return input(name, shape);
  };
  const parts = new Parts(source, {
    onLinear({ name, output: { node } }) {
      const product = isPrimitive(node, "MatMul") ? node : node.inputs[0]!.node;
      found.get(`${name}.weight`)!.isInputsFirst = isPrimitive(product, "MatMul") && !product.parameters.transposeB;
      return undefined;
    },
  });
  architecture.hidden(parts, new Tokens(1));
  return found;
}

async function computed(result: Tensor, feeds: [Tensor, Float32Array][]): Promise<Float32Array> {
  const session = await Session.open({ result }, { provider: "cpu", threads: 1 });
  return (await session.run(feeds).finally(() => session.close())).result;
}

function weightsOf({ model, design }: Scorer, { list, values }: Parameters): LazyTensor[] {
  const byName = new Map(list.map((parameter) => [parameter.name, parameter]));
  const trained = (name: string): Float32Array | undefined => byName.get(name) && partOf(values, byName.get(name)!);
  const current = async (name: string, shape: readonly number[], isInputsFirst: boolean): Promise<Float32Array> => {
    const own = trained(name) ?? new Float32Array(await readTensor(model.stored(name, shape), "float32"));
    const adapter = [LORA.down, LORA.up].map((part) => name.replace(/\.weight$/, part));
    if (!name.endsWith(".weight") || !byName.has(adapter[0]!)) return own;
    const base = input("base", shape);
    const [down, up] = adapter.map((part) => input(part, byName.get(part)!.shape)) as [Tensor, Tensor];
    const scale = design.lora.alpha / design.lora.rank;
    const change = isInputsFirst
      ? matmul(down, up, { transposeA: true, transposeB: true, scale })
      : matmul(up, down, { scale });
    // Copies, since the runtime takes no shared memory.
    const [downValues, upValues] = adapter.map((part) => trained(part)!.slice());
    return computed(add(base, change), [
      [base, own],
      [down, downValues!],
      [up, upValues!],
    ]);
  };
  const backbone = [...backboneWeights(model)].map(([name, { shape, isInputsFirst }]) => {
    return { name: model.architecture.prefix + name, shape, values: () => current(name, shape, isInputsFirst) };
  });
  const head = { weight: trained(HEAD.weight)!, bias: trained(HEAD.bias)?.[0] ?? 0 };
  return [...backbone, ...headTensors(model, design.pooling, head)];
}

/** Returns the SHA-256 of the weights. */
export async function saveScorer(folder: string, scorer: Scorer, parameters: Parameters): Promise<string> {
  const base = scorer.model.folder;
  mkdirSync(folder, { recursive: true });
  for (const name of TOKENIZER_FILES)
    if (existsSync(join(base, name))) writeFileSync(join(folder, name), readFileSync(join(base, name)));
  const settings = readJson<object>(join(base, TOKENIZER_FILE.config));
  const limits = { model_max_length: scorer.maxTokens, truncation_side: "right", max_length: undefined };
  writeJson(join(folder, TOKENIZER_FILE.config), { ...settings, ...limits });
  writeJson(join(folder, CONFIG_FILE), await configOf(scorer));
  return writeSafetensors(join(folder, WEIGHTS_FILE), weightsOf(scorer, parameters));
}
