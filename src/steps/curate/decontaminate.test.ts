import { expect, test } from "vitest";
import { mockProvider } from "../../../test/provider.ts";
import { documents, jsonLines, sentences, workspace } from "../../../test/support.ts";

test("rows that overlap an item are rejected and name it, in any script", async () => {
  const [long, filler] = sentences(2, { words: 30 });
  const run = (count) =>
    long
      .split(" ")
      .slice(5, 5 + count)
      .join(" ");
  const chinese = "小明有五个苹果他给了妹妹两个又从商店买了三个请问他现在一共有多少个苹果";
  const items = [
    { id: "long", question: long, answer: "Yes" },
    { id: "short", question: "What is the capital city of France?", answer: "Paris" },
    { id: "zh", question: chinese, answer: "六" },
    { id: "chat", question: "", messages: [{ role: "user", content: "name every moon that circles the planet Mars" }] },
  ];
  const cases = [
    [`${filler} ${run(12).toUpperCase().replaceAll(" ", ", ")} ${filler}`, "bench:long"],
    [`${filler} ${run(11)} ${filler}`, null],
    ["Quiz: what is the capital city of France, and why?", "bench:short"],
    ["What is the capital city of Spain? Yes, not Paris.", null],
    [`今天的作业：${chinese.slice(3, 30)}。`, "bench:zh"],
    [`今天的作业：${chinese.slice(3, 15)}。`, null],
    ["Please name every moon that circles the planet Mars.", "bench:chat"],
  ];
  const space = workspace({
    "bench.jsonl": jsonLines(items),
    "web.jsonl": jsonLines(documents(cases.map(([text]) => text))),
  });
  const [bench, web] = ["bench.jsonl", "web.jsonl"].map((path) => ({ uses: "read", sources: [path] }));
  const clean = { uses: "decontaminate", against: "bench" };
  const result = await space.run({ bench, web, clean });
  expect(
    await result.column("SELECT matched_id FROM (FROM clean UNION ALL BY NAME FROM clean_rejected) ORDER BY position"),
  ).toEqual(cases.map(([, id]) => id));
  await expect(space.run({ web, bench, clean })).rejects.toThrow(/also this step's input/);
});

test("generated text is checked too, and a short answer alone is no match", async () => {
  const question = "Which planet has the most moons of all?";
  const mock = await mockProvider((prompt) => `Q: ${prompt === "one" ? question : "Which is red?"} A: B`);
  const space = workspace({
    "bench.jsonl": jsonLines([{ question, answer: "B" }]),
    "notes.jsonl": jsonLines(documents(["one", "two"])),
  });
  const [bench, notes] = ["bench.jsonl", "notes.jsonl"].map((path) => ({ uses: "read", sources: [path] }));
  for (const extract of [undefined, { patterns: { question: "Q: (.*) A:", answer: "A: (.*)" } }]) {
    const asked = { uses: "generate", model: mock.model(), template: "{{ text }}", extract };
    const result = await space.run({ bench, notes, asked, clean: { uses: "decontaminate", against: "bench" } });
    expect(await result.column("SELECT text FROM clean")).toEqual(["two"]);
  }
});
