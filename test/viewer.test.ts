import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { proseDocuments } from "./prose.ts";
import { mockProvider } from "./provider.ts";
import { documents, jsonLines, pairs, workspace } from "./support.ts";
import { TINY_CLASSIFIERS, TINY_CORPUS, writeTinyModel } from "./tiny-models.ts";
import { TRAINING_ROWS } from "./training-cases.ts";

const BROWSER = process.env.PATH.split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find(existsSync);
const HOSTILE = `<img src="http://127.0.0.1:9/x" onerror="document.title='taken'"><script>document.title='taken'</script>`;
const read = (name, more) => ({ uses: "read", sources: [{ path: `${name}.jsonl`, license: "CC0-1.0" }], ...more });
const eventually = (value) => expect.poll(value, { timeout: 20_000 });

async function project(tables, steps) {
  const files = Object.entries(tables).map(([name, rows]) => [`${name}.jsonl`, jsonLines(rows)]);
  const space = workspace({ ...Object.fromEntries(files), "corpusmith.yaml": JSON.stringify({ steps }) });
  const serve = async () => {
    const { child } = space.start("view", "--port", "0");
    onTestFinished(() => void child.kill());
    return `${(await once(child.stdout, "data"))[0]}`.trim();
  };
  return { ...space, serve, runAll: () => space.run(steps) };
}

function get(url, options) {
  return new Promise((resolve) => request(url, options, (response) => resolve(response.resume().statusCode)).end());
}

test("the server answers only reads, for its own host name, from its own files", async () => {
  const space = await project({ raw: documents(["a"]) }, { raw: read("raw") });
  await space.runAll();
  const url = await space.serve();
  const ask = (name, question) => `${url}api/${name}?q=${encodeURIComponent(JSON.stringify(question))}`;
  expect(await get(ask("page", { step: "raw" }))).toBe(200);
  expect(await get(url, { headers: { host: "localhost:8000" } })).toBe(200);
  expect(await get(url, { headers: { host: "127.0.0.1.example.test" } })).toBe(403);
  expect(await get(ask("outline", {}), { headers: { "sec-fetch-site": "cross-site" } })).toBe(403);
  expect(await get(ask("outline", {}), { method: "POST" })).toBe(405);
  for (const path of ["/../package.json", "/corpusmith.yaml", "/api/constructor"])
    expect(await get(url, { path })).toBe(404);
  const sql = "(FROM read_text('corpusmith.yaml'))";
  expect(await get(ask("page", { step: "raw", sort: sql }))).toBe(400);
  expect(await get(ask("page", { step: "raw", filters: [{ column: "position", is: "=", value: sql }] }))).toBe(400);
  expect((await (await fetch(ask("page", { step: "raw", search: "' OR true --" }))).json()).matched).toBe(0);
  expect(space.cli("view", "--port", new URL(url).port).stderr).toContain("is in use");
});

test.runIf(process.platform === "linux" && process.getuid() === 0)(
  "another user of the machine is refused",
  async () => {
    const url = await (await project({ raw: documents(["a"]) }, { raw: read("raw") })).serve();
    const client = `process.setuid(65534); fetch(process.argv[1]).then(({ status }) => console.log(status))`;
    expect(execFileSync(process.execPath, ["-e", client, url], { encoding: "utf8" })).toContain("403");
  },
);

describe.skipIf(!BROWSER)("in Chromium (if it is on the PATH)", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: BROWSER, args: ["--disable-quic", "--disable-gpu"] });
  }, 60_000);
  afterAll(() => browser.close());

  /** The test fails if the page throws, or asks for anything from elsewhere. */
  async function open(url) {
    const page = await browser.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (each) => each.url().startsWith(url) || faults.push(each.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    const texts = (selector) => eventually(() => page.locator(selector).allInnerTexts());
    return { page, texts, go: (route) => page.goto(`${url}#${new URLSearchParams(route)}`) };
  }

  test("pairs are paged, searched, filtered and sorted, and their text stays text", async () => {
    const rows = pairs([
      [HOSTILE, "BBC قالت الشرطة إن الطريق مغلق"],
      ...Array.from({ length: 44 }, (_, at) => [`Line ${at % 43} ${at === 30 ? "Écho" : ""}`, `سطر ${at % 43}`]),
    ]).map((row) => ({ ...row, weight: (row.id * 7) % 45 }));
    const space = await project(
      { raw: rows },
      { raw: read("raw", { languages: ["en", "ar"] }), unique: { uses: "dedup" } },
    );
    await space.runAll();
    const { page, texts } = await open(await space.serve());
    await page.locator("[data-step=unique] .chip").click();
    await texts(".row .id").toEqual(["raw:44"]);
    await page.getByRole("link", { name: "Rows 44" }).click();
    await texts(".row:nth-of-type(1) .sides .text").toEqual([HOSTILE, rows[0].target]);
    const sides = page.locator(".row:nth-of-type(1) .sides .text");
    expect(await sides.evaluateAll((all) => all.map((side) => getComputedStyle(side).direction))).toEqual([
      "ltr",
      "rtl",
    ]);
    expect((await sides.nth(0).boundingBox()).y).toBe((await sides.nth(1).boundingBox()).y);
    expect(await page.locator("main img, main script").count()).toBe(0);

    await page.getByText("Last").first().click();
    await texts(".row .id").toEqual(["raw:40", "raw:41", "raw:42", "raw:43"]);
    await page.getByLabel("Search").fill("éCHO");
    await texts(".sides mark").toEqual(["Écho"]);
    await page.getByLabel("Search").fill("");
    await page.getByLabel("Filter by").selectOption("weight");
    await page.getByLabel("Comparison").selectOption("<");
    await page.getByLabel("Value").fill("3");
    await page.getByRole("button", { name: "Add" }).click();
    await page.getByLabel("Sort by").selectOption("weight");
    await page.getByText("Lowest first").click();
    await texts(".row .id").toEqual(["raw:26", "raw:13", "raw:0"]);
  });

  test("it follows a run, and then shows a row's lineage with its prompt and reply", async () => {
    let answer = null;
    const held = new Promise((resolve) => {
      answer = resolve;
    });
    const mock = await mockProvider((prompt) => held.then(() => prompt.toUpperCase()));
    const space = await project(
      { raw: documents(["First part.\n\nSecond part."]) },
      {
        raw: read("raw"),
        parts: { uses: "chunk", characters: 14 },
        asked: { uses: "generate", template: "Say {{ text }}", model: mock.model() },
        release: { uses: "export" },
      },
    );
    const { page, texts, go } = await open(await space.serve());
    await texts("[data-step=asked] .quiet").toEqual(["not run yet"]);
    const { ended } = space.start("run");
    await texts("[data-step=asked]").toEqual([expect.stringContaining("running")]);
    answer();
    await ended;
    await texts(".tiles b").toContain("4 of 4");
    await go({ step: "release" });
    await page.getByRole("link", { name: "raw:0_parts_001" }).click();
    await texts(".timeline header .chip").toEqual(["read", "kept", "kept", "released"]);
    await texts(".turn .text").toEqual(["Say Second part.", "SAY SECOND PART."]);
    await texts(".answer > .card").toContainEqual(expect.stringContaining("CC0-1.0"));
  });

  test("a diff gives back both texts, and the slider's config line keeps the rows that it says", async () => {
    const originals = proseDocuments(30).map((row) => ({ ...row, text: `😀 ${row.text}`.slice(0, 150) }));
    const steps = { raw: read("raw"), clumsy: { uses: "perturb", operations: ["shuffle", "deletion", "repetition"] } };
    const space = await project({ raw: originals }, steps);
    const { sql } = await space.runAll();
    const { page, texts, go } = await open(await space.serve());
    await go({ step: "clumsy" });
    await page.getByRole("link", { name: "shuffle" }).click();
    const expected = await sql(
      "SELECT raw.text AS parent, c.text AS child FROM clumsy c JOIN raw ON raw.id = c.parent_id WHERE c.operations = ['shuffle'] ORDER BY c.position",
    );
    const without = (tag) =>
      page
        .locator(".row > .text")
        .evaluateAll(
          (all, left) =>
            all.map(({ childNodes }) =>
              [...childNodes].map((node) => (node.nodeName === left ? "" : node.textContent)).join(""),
            ),
          tag,
        );
    await eventually(() => without("INS")).toEqual(expected.map(({ parent }) => parent));
    expect(await without("DEL")).toEqual(expected.map(({ child }) => child));

    await page.getByRole("link", { name: "Distribution" }).click();
    await page.getByLabel("Threshold").fill("145");
    await texts(".config code").toEqual([expect.stringContaining("min: 145")]);
    const { report } = await space.run({ ...steps, ...parse(await page.locator(".config code").innerText()) });
    const { kept, rejected } = report("clumsy_kept");
    expect(Math.min(kept, rejected)).toBeGreaterThan(0);
    await texts("[data-side] h3 span").toEqual([`${rejected} dropped`, `${kept} kept`]);
  });

  test("training, evaluation and attribution show their figures, and the report holds no row text unless asked", async () => {
    const space = await project(
      { rows: TRAINING_ROWS, documents: TINY_CORPUS.documents, plain: TINY_CORPUS.plain },
      {
        rows: read("rows"),
        scorer: { uses: "train", model: "encoder", batch_size: 4, max_updates: 5 },
        measured: { uses: "evaluate", model: "scorer", sets: [{ step: "rows" }], bootstrap: 20 },
        plain: read("plain"),
        documents: read("documents"),
        influence: {
          uses: "attribute",
          model: "model",
          queries: { plain: "plain" },
          per_query: 2,
          summarize_by: "topic",
        },
      },
    );
    writeTinyModel(space.path("model"));
    writeTinyModel(space.path("encoder"), Object.values(TINY_CLASSIFIERS)[0]);
    const { column } = await space.runAll();
    const { page, texts, go } = await open(await space.serve());
    await go({ step: "scorer" });
    expect((await page.locator("polyline").first().getAttribute("points")).split(" ")).toHaveLength(5);
    await go({ step: "measured" });
    await texts("td b").toEqual((await column("SELECT value FROM measured")).map((value) => value.toFixed(3)));
    await go({ step: "influence" });
    await texts(".row .id").toEqual(await column("SELECT id FROM influence ORDER BY score_plain DESC"));
    const means = await column("SELECT avg(score_plain) FROM influence GROUP BY topic ORDER BY 1 DESC");
    await texts(".heat td:nth-child(3)").toEqual(means.map((mean) => `${Number(mean.toPrecision(3))}`));
    await page.getByLabel("Queries").selectOption("1");
    const [first, second] = space.readJsonLines("influence/per_query/plain_top2.jsonl");
    await texts(".row .id").toEqual([first.query_id, first.id, second.id]);

    const words = TINY_CORPUS.documents[0].text.slice(0, 20);
    expect(space.cli("report").status).toBe(0);
    expect(readFileSync(space.path("report.html"), "utf8")).not.toContain(words);
    const shared = await open(pathToFileURL(space.path("report.html")).href);
    await shared.texts("h2").toEqual(["scorer train", "measured evaluate", "influence attribute"]);
    expect(space.cli("report", "--rows", "2").status).toBe(0);
    expect(space.read("report.html")).toContain(words);
    space.write("mine.html", "mine");
    expect(space.cli("report", "mine.html").stderr).toContain("is not a report");
  });
});
