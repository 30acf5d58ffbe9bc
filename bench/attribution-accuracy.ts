/** How closely `attribute` agrees with Bergson. After DATA, name models to check only those. */
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import {
  asText,
  attributionSteps,
  BERGSON,
  bergson,
  bergsonResults,
  gsm8k,
  largestGap,
  prose,
  recordsOf,
  relativeGap,
  SMOL,
} from "./attribution-support.ts";
import { dataPath, execute, freshFolder, printTable, runSteps, writeJsonLines } from "./support.ts";

type Column = (name: string) => number[];
const named = process.argv.slice(3);
const models = named.length > 0 ? named : ["llama", "qwen3", "olmo3", SMOL, "openai-community/gpt2"];

function scored(folder: string, sets: string[], settings: object): Column {
  const rows = runSteps(folder, attributionSteps(sets, settings))("SELECT * FROM scored");
  return (name) => rows.map((row) => row[name]!);
}

function agreement(ours: Column, theirs: Column, sets: string[]): string[] {
  return [
    String(largestGap(ours("length"), theirs("length"))),
    largestGap(ours("loss"), theirs("loss")).toExponential(1),
    ...["plain", "chat"].map((set) => (sets.includes(set) ? relativeGap(ours(`score_${set}`), theirs(set)) : "")),
  ];
}

/** Against the results that Bergson gave, stored beside the model. */
function checkTiny(name: string): string[] {
  const folder = freshFolder("attribution-accuracy");
  const files = { documents: "documents", plain: "queries-text", chat: "queries-chat" };
  for (const [to, from] of Object.entries(files))
    cpSync(dataPath("attribution", `${from}.jsonl`), join(folder, `${to}.jsonl`));
  const expected = recordsOf<Record<string, number>>("attribution", `expected-${name}.jsonl`);
  const theirs: Column = (key) => expected.map((row) => row[{ plain: "score_text", chat: "score_chat" }[key] ?? key]!);
  const model = dataPath("attribution", name);
  const trackstar = scored(folder, ["plain"], { model, method: "trackstar", downweight_components: 100 });
  return [
    ...agreement(scored(folder, ["plain", "chat"], { model }), theirs, ["plain", "chat"]),
    relativeGap(trackstar("score_plain"), theirs("trackstar_text")),
  ];
}

async function checkReal(model: string): Promise<string[]> {
  const folder = freshFolder("attribution-accuracy");
  const sets = model === SMOL ? ["plain", "chat"] : ["plain"];
  // The last is long enough to be cut, and has digits after runs of space, which tokenizers treat unevenly.
  const long = prose(20).map(({ text }) => text);
  writeJsonLines(join(folder, "documents.jsonl"), [...prose(11), { text: long.slice(11).join("\n\n1. ") }]);
  writeJsonLines(join(folder, "plain.jsonl"), gsm8k(0, 4).map(asText));
  writeJsonLines(join(folder, "chat.jsonl"), gsm8k(4, 4));
  const theirs: Record<string, number[]> = {};
  for (const set of sets) {
    const columns = set === "chat" ? ["--prompt_column", "prompt", "--completion_column", "completion"] : [];
    execute(bergson(BERGSON, "build", set, model, `${set}.jsonl`, "--aggregation", "mean", ...columns), folder);
    execute(bergson(BERGSON, "score", `${set}-scores`, model, "documents.jsonl", "--query_path", set), folder);
    const { score, ...rest } = await bergsonResults(join(folder, `${set}-scores`));
    Object.assign(theirs, rest, { [set]: score });
  }
  return agreement(scored(folder, sets, { model }), (key) => theirs[key]!, sets);
}

const rows = [["model", "length", "loss", "text queries", "chat queries", "trackstar"]];
for (const model of models)
  rows.push([model, ...(existsSync(dataPath("attribution", model)) ? checkTiny(model) : await checkReal(model))]);
printTable("The largest difference from Bergson; for scores, as a share of the largest", rows);
