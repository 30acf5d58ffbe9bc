/** The model card of a trained scorer. */
import { basename } from "node:path";
import { stringify } from "yaml";
import { type Scorer, taskOf } from "../../nn/training/scorer-folder.ts";
import type { UpdateRecord } from "../../nn/training/training-folder.ts";
import { hasLineage } from "../../store/record.ts";
import { formatCount, plural } from "../../util/units.ts";
import type { Examples } from "./train-examples.ts";
import type { TrainContext } from "./train-settings.ts";

export const CARD_FILE = "README.md";

export function devMetricName({ objective }: Pick<Scorer, "objective">): string {
  return objective === "pairwise" ? "accuracy" : "spearman";
}

async function sourcesOf({ database, project, table }: TrainContext): Promise<string> {
  if (!hasLineage(table)) return "The rows do not say where they are from.";
  const sources = await database.rows<{ dataset: string; license: string; rows: number }>(
    `SELECT dataset, license, count(*) AS rows FROM ${project.view(table)} GROUP BY ALL ORDER BY ALL`,
  );
  const lines = sources.map(({ dataset, license, rows }) => `| ${dataset} | ${license} | ${formatCount(rows)} |`);
  return ["| Dataset | Licence | Rows, in all splits |", "|---|---|---|", ...lines].join("\n");
}

export async function cardWriter(
  context: TrainContext,
  scorer: Scorer,
  { train, labelRange }: Examples,
): Promise<(record: UpdateRecord) => string> {
  const { model, to, device, batch_tokens, ...settings } = context.settings;
  // A folder's path would tell of the machine that it was trained on.
  const isFromHub = scorer.model.folder.includes(`models--${model.split("@")[0]!.replace("/", "--")}`);
  const backbone = isFromHub ? model.split("@")[0]! : basename(model);
  const autoClass = `AutoModel${taskOf(scorer.design)}`;
  const meaning = {
    pairwise: "Only differences between scores have a meaning.",
    regression: `0 stands for a label of ${labelRange?.[0]}, and 1 for ${labelRange?.[1]}.`,
    binary: "It is the probability of the label 1.",
  }[scorer.objective];
  const header = { library_name: "transformers", base_model: isFromHub ? backbone : undefined, tags: ["corpusmith"] };
  const sources = await sourcesOf(context);
  const validation = ({ dev_metric }: UpdateRecord): string =>
    dev_metric === undefined ? "" : ` On the dev split, its ${devMetricName(scorer)} is ${dev_metric.toFixed(4)}.`;
  return (record) => `---
${stringify(header)}---

# ${context.name}

A text quality scorer: ${backbone} with ${scorer.design.pooling} pooling and one linear output. It reads a text alone, and a higher
score is better. ${meaning} It knows only the faults that its training data shows, and says nothing of truth.

## Use

\`\`\`sh
corpusmith score FOLDER texts.txt
\`\`\`

\`\`\`python
from transformers import ${autoClass}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = ${autoClass}.from_pretrained(folder)
score = model(**tokenizer(text, truncation=True, return_tensors="pt")).logits.mean()${scorer.objective === "binary" ? ".sigmoid()" : ""}
\`\`\`

It takes ${plural(scorer.maxTokens, "token")}. corpusmith scores a longer text in windows, unless \`long_texts\` is \`truncate\`.

## Training

${plural(record.update, "update")} on ${plural(train.examples.length, "example")}.${validation(record)} The backbone's licence applies, and those of the data may.

${sources}

\`\`\`yaml
${stringify({ ...settings, seed: context.seed })}\`\`\`
`;
}
