import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { duck, jsonLines, workspace } from "../../../test/support.ts";
import { writeTinyModel } from "../../../test/tiny-models.ts";
import { TRAINING_CASES, TRAINING_ROWS } from "../../../test/training-cases.ts";
import { rankContenders } from "./evaluate-metrics.ts";

/** A text's score is the number in it. */
const SCORER = `require("fs").readFileSync(0, "utf8").split("\\n").filter(Boolean)
  .forEach((line) => console.log(/\\d+/.exec(JSON.parse(line).text)[0]));`;
const byNumber = { method: "command", command: [process.execPath, "number.cjs"] };

function evaluate(files, settings) {
  const space = workspace({ "number.cjs": SCORER, ...files });
  return space.run({ out: { uses: "evaluate", bootstrap: 50, ...settings } });
}

const three = (record) => [1, 2, 3].map(record);
const ELLIPSE = `full_text,Cohesion,Grammar\n${three((n) => `"Essay\n${n}",${4 - n},${n}`).join("\n")}`;
const story = (n) => ({
  Text: `Story ${n}`,
  HolisticData: { consensus_score: n },
  IncrementalData: { consensus_score: -n },
});
const FILES = {
  "ellipse/train.csv": ELLIPSE,
  "jfleg/dev.src": "a 1 \nb 5 \n",
  "jfleg/dev.ref0": "a 2 \nb 5 \n",
  "jfleg/dev.ref1": "A 1 \nb 7 \n",
  "TestData.json": JSON.stringify(Object.fromEntries(three((n) => [n, story(n)]))),
  "aligned.jsonl": jsonLines(
    three((n) => ({
      id: "d",
      decoded: `S ${n}`,
      expert_annotations: [9, -9].map((off) => ({ fluency: n + off * n, coherence: -n })),
    })),
  ),
  "mteb.jsonl": jsonLines([
    { id: "d", text: "Article", machine_summaries: three((n) => `S ${n}`), fluency: [1, 2, 3], coherence: [3, 2, 1] },
  ]),
  "essays.csv":
    "Topic,Student,ChatGPT-3,ChatGPT-4,STUD_LangMastery,GPT3_LangMastery,GPT4_LangMastery\nT,E 1,E 2,E 3,4,5,6",
  "nlg.jsonl": jsonLines(
    ["Fluency (or Grammar): Is it?", "Relevance: Is it?"].flatMap((aspect) =>
      three((n) => ({ benchmark: "B", aspect, target: `T ${n}`, human_score: [n, n + 1] })),
    ),
  ),
  "pairs.jsonl": jsonLines([{ sentence_good: "G 2", sentence_bad: "B 1" }]),
  "cloze.csv":
    "InputSentence1,InputSentence2,InputSentence3,InputSentence4,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\nA.,B.,C.,D.,E 1.,E 2.,2",
  "votes.tsv": "left\tright\twinner\nx 1\tx 2\tb\nx 3\tx 4\t1\nx 5\tx 6\ttie\n",
};

test("it knows each published layout, and its role", async () => {
  const sets = [
    ...[
      "ellipse/train.csv",
      "jfleg",
      "TestData.json",
      "aligned.jsonl",
      "mteb.jsonl",
      "nlg.jsonl",
      "pairs.jsonl",
      "cloze.csv",
    ],
    { path: "essays.csv", aspects: ["LangMastery"] },
    { path: "votes.tsv", columns: { text: ["left", "right"], preference: "winner" } },
  ];
  const { sql } = await evaluate(FILES, { ...byNumber, sets });
  const found = await sql(
    "SELECT dataset, role, aspect, round(value, 3), n FROM out WHERE metric IN ('spearman', 'accuracy') AND level = 'pooled'",
  );
  expect(found.map((row) => Object.values(row).join(", "))).toEqual([
    "ellipse train, external-dev, grammar, 1, 3",
    "ellipse train, external-dev, cohesion, -1, 3",
    "jfleg, external-dev, fluency, 0.833, 3",
    "cohesentia testdata, final, holistic, 1, 3",
    "cohesentia testdata, final, incremental, -1, 3",
    "summeval aligned, final, fluency, 1, 3",
    "summeval aligned, final, coherence, -1, 3",
    "summeval mteb, final, fluency, 1, 3",
    "summeval mteb, final, coherence, -1, 3",
    "nlg-eval nlg, final, B / Fluency (or Grammar), 1, 3",
    "blimp pairs, final, acceptability, 1, 1",
    "story-cloze cloze, diagnostic, ending, 1, 1",
    "herbold essays, final, LangMastery, 1, 3",
    "votes, final, preference, 0.5, 2",
  ]);
});

test("a table gives the same figures however it was saved, pooled and per group, beside length", async () => {
  const records = [
    ["a", "w", 1.5, 1],
    ["a", "w w", 2.5, 2],
    ["b", "w w w", 3.5, -2],
    ["b", "w w w w", 4.5, -1],
    ["b", "w", null, 0],
  ];
  const rows = records.map(([doc, text, rating, mine]) => ({ doc, text, rating, mine }));
  const space = workspace({
    "plain.jsonl": jsonLines(rows),
    "excel.csv": `\ufeffDoc;Text;Rating;Mine\r\n${records.map((row) => row.join(";").replace(".", ",")).join("\r\n")}\r\n;;;\r\n`,
  });
  const quoted = (name) => `$$${space.path(name)}$$`;
  await duck(
    `COPY (FROM (VALUES ${records.map(([doc, text, ...rest]) => `('${doc}', '${text}', ${rest.map(String)})`)}) t(doc, text, rating, mine)) TO ${quoted("table.parquet")}`,
  );
  const sets = ["plain.jsonl", "excel.csv", "table.parquet"].map((path) => ({
    path,
    columns: { group: "doc", score: "mine" },
  }));
  const { sql, report } = await space.run({ out: { uses: "evaluate", sets } });
  expect(
    await sql(
      "SELECT level, round(value, 3) AS value, round(length_baseline, 3) AS length, count(*) AS sets FROM out WHERE metric = 'spearman' GROUP BY ALL ORDER BY ALL",
    ),
  ).toEqual([
    { level: "per_group", value: 1, length: 1, sets: 3 },
    { level: "pooled", value: -0.6, length: 1, sets: 3 },
  ]);
  expect(report("out").counts.incomplete_items).toBe(3);
  expect(report("out").findings.sets.plain.files).toEqual({ "plain.jsonl": hash("sha256", jsonLines(rows)) });
});

test("a set that is given as a glob is named after its folder", async () => {
  const sets = ["ellipse/*.csv", "ellipse/**/tr*", "jfleg/", "Test*.json"];
  const { report } = await evaluate(FILES, { ...byNumber, bootstrap: 0, sets });
  expect(Object.keys(report("out").findings.sets)).toEqual(["ellipse", "ellipse 2", "jfleg", "cohesentia"]);
});

test("a program gets the reference that a set names, and length is counted in any script", async () => {
  const rows = three((n) => ({ text: "很好".repeat(n), rating: n, source: `${4 - n}` }));
  const { sql } = await evaluate(
    { "zh.jsonl": jsonLines(rows), "number.cjs": SCORER.replace(".text", ".reference ?? 0") },
    { ...byNumber, sets: [{ path: "zh.jsonl", columns: { reference: "source" } }] },
  );
  expect(await sql("SELECT value, length_baseline FROM out WHERE metric = 'spearman'")).toEqual([
    { value: -1, length_baseline: 1 },
  ]);
});

const testSized = JSON.stringify(Array.from({ length: 49 }, (_, n) => story(n)));
test.each([
  [[{ path: "TestData.json", role: "external-dev" }], /a final set of cohesentia, so it can pick nothing/],
  [
    [
      {
        path: "train.json",
        role: "external-dev",
        format: "table",
        columns: { rating: "HolisticData.consensus_score" },
      },
    ],
    /a final set of cohesentia/,
  ],
  [[{ path: "cloze.csv", role: "external-dev" }], /a diagnostic set/],
  [["ellipse/train.csv", { path: "ellipse/train.csv", role: "final" }], /has the texts of the final set/],
  [["votes.tsv"], /votes.tsv, line 2: there is no column "text", only left, right, winner/],
  [["missing.csv"], /no labelled file at missing.csv/],
])("%j is refused", async (sets, message) => {
  await expect(evaluate({ ...FILES, "train.json": testSized }, { ...byNumber, sets })).rejects.toThrow(message);
});

test("mean rank decides, and then the worst rank", () => {
  expect(
    rankContenders([
      [0.99, 0.1],
      [0.5, 0.3],
      [0.6, 0.31],
      [Number.NaN, 0],
    ]),
  ).toEqual({ meanRanks: [2, 2.5, 1.5, 4], winner: 2 });
  expect(
    rankContenders([
      [3, 1],
      [2, 2],
      [1, 3],
    ]).winner,
  ).toBe(1);
});

test("only dev sets see every checkpoint, and score takes the one that they pick", async () => {
  const reversed = TRAINING_ROWS.map(({ chosen, rejected }) => ({ chosen: rejected, rejected: chosen }));
  const space = workspace({ "rows.jsonl": jsonLines(TRAINING_ROWS), "reversed.jsonl": jsonLines(reversed) });
  writeTinyModel(space.path("model"), TRAINING_CASES.logistic[0]);
  const steps = (role) => ({
    rows: { uses: "read", sources: ["rows.jsonl"] },
    scorer: { uses: "train", model: "model", batch_size: 20, epochs: 6, learning_rate: 0.01, keep_checkpoints: 6 },
    picked: {
      uses: "evaluate",
      model: "scorer",
      checkpoints: "all",
      bootstrap: 0,
      sets: [{ path: "reversed.jsonl", role }, { step: "rows" }],
    },
    scored: { uses: "score", from: "rows", method: "scorer", model: "picked" },
    worse: { uses: "score", method: "scorer", model: "picked", column: "rejected" },
    better: { uses: "score", method: "scorer", model: "picked", column: "chosen" },
  });
  await expect(space.run(steps("final"))).rejects.toThrow(/only an external-dev set can pick/);
  const { sql, column, report } = await space.run(steps("external-dev"));
  const figures = "FROM picked WHERE metric = 'accuracy'";
  const dev = await column(`SELECT scorer ${figures} AND role = 'external-dev' ORDER BY value DESC, scorer`);
  const final = await sql(`SELECT scorer, value ${figures} AND role = 'final'`);
  const [value] = await column("SELECT avg((score_better > score_worse)::INTEGER) FROM better");
  expect(dev).toHaveLength(6);
  expect(final).toEqual([{ scorer: dev[0], value }]);
  expect(report("picked").findings.model).not.toBe(report("scorer").findings.model);
});
