/** The graphs that take each example's gradient at a model's linear modules. No weight's gradient is kept. */
import picomatch from "picomatch";
import { backward } from "../../nn/graph/gradients.ts";
import { concat, matmul, mul, reshape, sum, transpose } from "../../nn/graph/ops.ts";
import { sizeOf, type Tensor, weight } from "../../nn/graph/tensor.ts";
import type { Model } from "../../nn/model.ts";
import { nextTokenLoss, type Prediction } from "../../nn/models/next-token.ts";
import { type LinearCall, Parts } from "../../nn/models/parts.ts";
import { SEQUENCES, TOKENS, Tokens } from "../../nn/models/tokens.ts";
import type { Device } from "../../nn/runtime/device.ts";
import { toArray } from "../../util/collections.ts";
import { SettingError } from "../../util/errors.ts";
import { projectionMatrix } from "./projection.ts";
import type { Settings } from "./settings.ts";

export interface Module {
  name: string;
  inputs: number;
  outputs: number;
  /** What each input and each output is multiplied by before it is projected. */
  scales?: Record<"left" | "right", Float32Array>;
}

export interface GraphPlan {
  model: Model;
  modules: Module[];
  device: Device;
  recomputeLayers: boolean;
}

export interface GradientGraph {
  tokens: Tokens<Prediction>;
  /** `values` has a row for each example, from the gradient of its summed loss. */
  outputs: Record<"losses" | "values", Tensor>;
}

/** The linear modules that the settings choose, in the order in which they run. */
export function chooseModules(model: Model, settings: Pick<Settings, "modules" | "exclude_modules">): Module[] {
  const all: Module[] = [];
  const onLinear = ({ name, input, output }: LinearCall): undefined => {
    all.push({ name, inputs: sizeOf(input, 1), outputs: sizeOf(output, 1) });
  };
  model.architecture.hidden(new Parts(model.frozenWeights(), { onLinear }), new Tokens(1));
  const [included, excluded] = (["modules", "exclude_modules"] as const).map((key) =>
    toArray(settings[key]).flatMap((glob) => {
      const matches = picomatch(glob);
      const found = all.filter(({ name }) => matches(name));
      if (found.length > 0) return found;
      throw new SettingError(
        [key],
        `"${glob}" matches no module. They run from ${all[0]!.name} to ${all.at(-1)!.name}.`,
      );
    }),
  );
  const chosen = all.filter((module) => included!.includes(module) && !excluded!.includes(module));
  if (chosen.length === 0) throw new SettingError(["exclude_modules"], "no module is left.");
  return chosen;
}

/**
 * `keep` is what to hold of a module's input until the backward pass gets there, and `join` makes the module's values
 * from that and the gradient at its output. The backward pass stops at the lowest module.
 */
function gradientGraph(
  { model, modules, device, recomputeLayers }: GraphPlan,
  keep: (module: Module, input: Tensor) => Tensor,
  join: (module: Module, kept: Tensor, gradient: Tensor, tokens: Tokens<Prediction>) => Tensor,
): GradientGraph {
  const tokens = new Tokens<Prediction>(device.attentionRows);
  const taps: { module: Module; kept: Tensor; output: Tensor }[] = [];
  const onLinear = ({ name, input, output }: LinearCall): undefined => {
    const module = modules.find((each) => each.name === name);
    if (module) taps.push({ module, kept: keep(module, input), output });
  };
  const parts = new Parts(model.frozenWeights(device.matrixType), { onLinear, recomputeLayers });
  const hidden = model.architecture.hidden(parts, tokens);
  const { states, losses, slopes } = nextTokenLoss(tokens, hidden, model.architecture.head!(parts), {
    withSlopes: true,
  });
  const values = backward(
    [[states, slopes!]],
    taps.map(({ output }) => output),
    (gradient, index) => join(taps[index]!.module, taps[index]!.kept, gradient, tokens),
  );
  return { tokens, outputs: { losses, values: concat(values as Tensor[], 1) } };
}

/** For each module, the sum over an example's tokens of (L g)(R a)^T, where a is its input and g its output's gradient. */
export function featureGraph(plan: GraphPlan, side: number, scaling: Settings["projection_scale"]): GradientGraph {
  const project = (x: Tensor, { name, scales }: Module, which: "left" | "right"): Tensor => {
    const width = sizeOf(x, 1);
    const matrix = weight({ shape: [side, width], type: "float32" }, () => {
      const values = projectionMatrix(name, which, side, width);
      return scales ? values.map((value, index) => value * scales[which][index % width]!) : values;
    });
    return matmul(x, matrix, { transposeB: true, scale: scaling === "jl" ? 1 : Math.sqrt(side / width) });
  };
  let membership: Tensor | undefined;
  return gradientGraph(
    plan,
    (module, input) => project(input, module, "right"),
    (module, kept, gradient, tokens) => {
      membership ??= reshape(tokens.membership, [SEQUENCES, 1, TOKENS]);
      return matmul(mul(transpose(project(gradient, module, "left")), membership), kept);
    },
  );
}

/** For a batch of one example: each module's squared gradient, summed along each row and then along each column. */
export function momentGraph(plan: GraphPlan): GradientGraph {
  return gradientGraph(
    plan,
    (_, input) => input,
    ({ outputs }, input, gradient) => {
      const whole = matmul(gradient, input, { transposeA: true });
      const squares = mul(whole, whole);
      return concat([reshape(sum(squares, [1]), [1, outputs]), sum(squares, [0])], 1);
    },
  );
}
