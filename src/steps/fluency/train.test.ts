import { existsSync, readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { proseDocuments } from "../../../test/prose.ts";
import references from "../../../test/references/training.json" with { type: "json" };
import { jsonLines, workspace } from "../../../test/support.ts";
import { TINY_TEXTS, writeTinyModel } from "../../../test/tiny-models.ts";
import { caseSettings, TRAINING_CASES, TRAINING_ROWS } from "../../../test/training-cases.ts";

const rows = { uses: "read", sources: ["rows.jsonl"] };
const close = (values, digits = 4) => values.map((value) => expect.closeTo(value, digits));
const withDev = [...TRAINING_ROWS, ...TRAINING_ROWS.map((row) => ({ ...row, split: "dev" }))].map((row) => ({
  split: "train",
  ...row,
}));

function project(records = TRAINING_ROWS, config = TRAINING_CASES.logistic[0]) {
  const space = workspace({
    "rows.jsonl": jsonLines(records),
    "texts.jsonl": jsonLines(TINY_TEXTS.map((text) => ({ text }))),
  });
  writeTinyModel(space.path("model"), config);
  const stepsOf = (settings) => ({ rows, scorer: { uses: "train", model: "model", batch_size: 4, ...settings } });
  const train = async (settings, more, options) => {
    const result = await space.run({ ...stepsOf(settings), ...more }, options);
    const { findings } = result.report("scorer");
    const within = (path) => space.path(`outputs/corpusmith/${path}`);
    return { ...result, findings, within, history: await result.sql("FROM scorer") };
  };
  return { ...space, stepsOf, train };
}

const scoring = {
  texts: { uses: "read", sources: ["texts.jsonl"] },
  scored: { uses: "score", method: "scorer", model: "scorer" },
};

test.each(Object.keys(TRAINING_CASES))(
  "%s follows PyTorch for 20 updates, and the saved model scores as its does",
  async (name) => {
    const { history, column } = await project(TRAINING_ROWS, TRAINING_CASES[name][0]).train(
      caseSettings(name),
      scoring,
    );
    expect(history.map(({ loss }) => loss)).toEqual(close(references[name].losses));
    expect(await column("SELECT score_scored FROM scored")).toEqual(close(references[name].scores));
  },
);

test("neither accumulation, recomputation nor several devices change the losses, dropout included", async () => {
  const settings = { max_updates: 6, learning_rate: 0.01, dropout: 0.3 };
  const losses = async (more) => (await project().train({ ...settings, ...more })).history.map(({ loss }) => loss);
  const expected = await losses();
  expect(await losses({ batch_tokens: 1 })).toEqual(close(expected));
  expect(await losses({ dropout: 0 })).not.toEqual(close(expected));

  const space = project();
  space.write(
    "corpusmith.yaml",
    JSON.stringify({ steps: space.stepsOf({ ...settings, device: ["cpu", "cpu", "cpu"] }) }),
  );
  expect(space.cli("run").status).toBe(0);
  expect(JSON.parse(space.cli("sql", "--json", "FROM scorer").stdout).map(({ loss }) => loss)).toEqual(close(expected));
});

test("threads that share the optimizer's work on a large model do not change the result", () => {
  const wide = { ...TRAINING_CASES.logistic[0], dim: 256, hidden_dim: 6000 };
  const [alone, shared] = ["1", "3"].map((threads) => {
    const space = project(TRAINING_ROWS.slice(0, 2), wide);
    const settings = { epochs: 3, learning_rate: 1e-4, warmup: 0, dropout: 0, max_tokens: 32 };
    space.write("corpusmith.yaml", JSON.stringify({ steps: space.stepsOf(settings) }));
    expect(space.cli("run", "--threads", threads).status).toBe(0);
    return JSON.parse(space.cli("sql", "--json", "FROM scorer").stdout).flatMap((row) => [row.loss, row.gradient_norm]);
  });
  expect(alone[5]).not.toBeCloseTo(alone[1], 2);
  expect(shared).toEqual(close(alone));
});

test("a stopped run resumes to the same bytes", async () => {
  const settings = { learning_rate: 0.01, checkpoint_every: 3, validate_every: 2 };
  const whole = await project(withDev).train(settings);
  const space = project(withDev);
  const onEvent = (event) => {
    if (event.message?.startsWith("update 8:")) throw new Error("stopped");
  };
  await expect(space.train(settings, {}, { onEvent })).rejects.toThrow("stopped");
  const resumed = await space.train(settings);
  expect(resumed.events.map(({ message }) => message)).toContain("resuming after update 6");
  expect(resumed.history).toEqual(whole.history);
  expect(resumed.history.at(-1).sha256).toHaveLength(64);
});

test("it stops when patience runs out, and keeps the best checkpoint and the latest", async () => {
  const reversed = withDev.map((row) =>
    row.split === "dev" ? { ...row, chosen: row.rejected, rejected: row.chosen } : row,
  );
  const settings = { learning_rate: 0.01, epochs: 20, checkpoint_every: 2, patience: 4, keep_checkpoints: 2 };
  const { findings, history, within } = await project(reversed).train(settings);
  const best = history.find(({ is_best }) => is_best);
  expect(findings.ended_by).toBe("patience");
  expect(best.dev_accuracy).toBe(Math.max(...history.map(({ dev_accuracy }) => dev_accuracy)));
  expect(history.length - history.find(({ dev_accuracy }) => dev_accuracy === best.dev_accuracy).update).toBe(8);
  const kept = [best.checkpoint, history.at(-1).checkpoint];
  expect(readdirSync(within(`${findings.folder}/checkpoints`)).map((name) => `checkpoints/${name}`)).toEqual(kept);
  expect(readdirSync(within(findings.folder)).filter((name) => name.startsWith("resume"))).toHaveLength(1);
});

test("a time budget ends it, with the learning rate run down", async () => {
  const { findings, history } = await project().train({
    epochs: 1e5,
    max_minutes: 0.01,
    checkpoint_every: 1e6,
    learning_rate: 1e-3,
  });
  expect(findings.ended_by).toBe("time_budget");
  expect(history.at(-1).learning_rate).toBeLessThan(Math.max(...history.map((row) => row.learning_rate)) / 2);
});

test("it learns from compose's rows, encodes an original once, and reads no test row", async () => {
  const space = project(proseDocuments(30, { sentences: 1 }));
  const { report, column } = await space.run({
    rows,
    parts: { uses: "split", dev: 5, test: 5 },
    clumsy: { uses: "perturb", copies: 3, operations: ["repetition"] },
    pairs: { uses: "compose", from: ["parts", "clumsy"], pairs: "original_only" },
    scorer: { uses: "train", model: "model", batch_size: 60, epochs: 12, learning_rate: 0.01, pooling: "mean" },
  });
  const distinct = "SELECT DISTINCT unnest(texts) AS text FROM pairs WHERE split = 'train'";
  expect(await column("SELECT DISTINCT tokens FROM scorer")).toEqual(
    await column(`SELECT sum(strlen(text) + 1) FROM (${distinct})`),
  );
  expect(report("scorer").counts.held_out_rows).toBe(15);
  expect(report("scorer").findings.dev_accuracy).toBeGreaterThan(0.9);
});

test("rows that give no example are rejects", async () => {
  const faulty = [
    { text: "a", chosen: "The same long start, and then one end.", rejected: "The same long start, and another." },
    { text: "a", chosen: "Same.", rejected: "Same." },
    { text: "a", chosen: "Alone.", rejected: " " },
  ];
  const { report } = await project([TRAINING_ROWS[0], ...faulty]).train({ max_tokens: 12, max_updates: 1 });
  expect(report("scorer").rejected_by_reason).toEqual({ identical_after_truncation: 1, identical_tokens: 1, empty: 1 });
});

test("rows that cannot be learned from say why", async () => {
  const named = TRAINING_ROWS.map((row) => ({ ...row, split: "training" }));
  await expect(project(named).train({})).rejects.toThrow(/"training" are not read.*"train"/);
  const grouped = [{ text: "a", texts: ["Good.", "Bad."], layers: [0, 1], grade: "35" }];
  await expect(project(grouped).train({ objective: "regression", label: "grade" })).rejects.toThrow(
    /"grade" must be a list/,
  );
});

test("a model is copied out, kept when only its place changes, made again when lost, and can be trained further", async () => {
  const space = project();
  const settings = { max_updates: 3, learning_rate: 0.01 };
  const first = await space.train(settings, scoring);
  const moved = await space.train({ ...settings, to: "out" }, scoring);
  expect(moved.findings.training_seconds).toBe(first.findings.training_seconds);
  expect(space.read("out/README.md")).toContain("AutoModelForSequenceClassification");
  rmSync(first.within(`${first.findings.model}/model.safetensors`));
  expect((await space.train(settings, scoring)).history).toEqual(first.history);
  expect(existsSync(first.within(`${first.findings.model}/model.safetensors`))).toBe(true);

  const scores = ({ column }) => column("SELECT score_scored FROM scored");
  const before = await scores(first);
  expect(await scores(await space.train({ model: "out", max_updates: 1, learning_rate: 0 }, scoring))).toEqual(
    close(before, 6),
  );
});

test.each([
  [{ learning_rate: 1e30, warmup: 0 }, /At update 2, .* not finite\. Training has diverged: lower "learning_rate"/],
  [{ objective: "binary", label: "grade" }, /binary labels lie between 0 and 1/],
  [{ objective: "regression", label: "grde" }, /no column "grde".*grade/],
  [{ loss: "mse" }, /has: logistic, hinge, gap_weighted/],
  [{ pooling: "last" }, /an encoder, which takes "cls" or "mean"/],
  [{ patience: 2 }, /needs a dev split/],
])("%o stops with its cause", async (settings, message) => {
  await expect(project().train(settings)).rejects.toThrow(message);
});
