/** A model folder in the Hugging Face layout. Opening it loads no weights. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../util/errors.ts";
import { readJson } from "../util/files.ts";
import { floatTypeOf, haveSameBytes, listTensors, readTensor, type StoredTensor } from "./checkpoint/safetensors.ts";
import { type FloatType, type Tensor, weight } from "./graph/tensor.ts";
import type { Architecture } from "./models/architecture.ts";
import type { RawConfig } from "./models/config.ts";
import type { WeightSource } from "./models/parts.ts";
import { architectureOf } from "./models/registry.ts";

export const CONFIG_FILE = "config.json";

export function readConfig(folder: string): RawConfig {
  const config = readJson<RawConfig>(join(folder, CONFIG_FILE));
  if (config) return config;
  const hint = existsSync(join(folder, "adapter_config.json")) ? " Merge the adapter into its model first." : "";
  throw new UserError(`${folder} is not a model's folder: it has no ${CONFIG_FILE}.${hint}`);
}

/** Fine-tuning may train a head apart from the embeddings, and leave a config that ties them. transformers then uses the head. */
async function hasOwnHead(tensors: ReadonlyMap<string, StoredTensor>): Promise<boolean> {
  const head = tensors.get("lm_head.weight");
  const embeddings = [...tensors.values()].find(({ name }) => /\b(embed_tokens|wte)\.weight$/.test(name));
  return head !== undefined && embeddings !== undefined && !(await haveSameBytes(head, embeddings));
}

export class Model {
  private constructor(
    readonly folder: string,
    readonly config: RawConfig,
    readonly architecture: Architecture,
    readonly tensors: ReadonlyMap<string, StoredTensor>,
  ) {}

  static async open(folder: string, config = readConfig(folder)): Promise<Model> {
    const tensors = await listTensors(folder);
    const built = (await hasOwnHead(tensors)) ? { ...config, tie_word_embeddings: false } : config;
    return new Model(folder, config, architectureOf(built), tensors);
  }

  /** A weight by its name within the base model, checked against the shape that the config implies. */
  stored(name: string, shape: readonly number[]): StoredTensor {
    // The first BERT checkpoints have TensorFlow's names for a norm's weights.
    const names = [name, name.replace(/(?<=LayerNorm\.)weight$/, "gamma").replace(/(?<=LayerNorm\.)bias$/, "beta")];
    const tensor = names
      .map((each) => this.tensors.get(this.architecture.prefix + each) ?? this.tensors.get(each))
      .find(Boolean);
    if (!tensor) throw new UserError(`The weights in ${this.folder} lack ${name}, which its config calls for.`);
    if (String(tensor.shape) !== String(shape))
      throw new UserError(`${name} in ${tensor.path} is [${tensor.shape}], but the config calls for [${shape}].`);
    floatTypeOf(tensor);
    return tensor;
  }

  /** The weights as constants of one graph. Matrices are held in `matrixType`, and all else in fp32. */
  frozenWeights(matrixType: FloatType = "float32"): WeightSource {
    const made = new Map<string, Tensor>();
    return (name, shape) => {
      if (!made.has(name)) {
        const [stored, type] = [this.stored(name, shape), shape.length > 1 ? matrixType : "float32"];
        made.set(
          name,
          weight({ shape, type }, async () => new DataView(await readTensor(stored, type))),
        );
      }
      return made.get(name)!;
    };
  }
}
