import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { parse } from "yaml";
import * as z from "zod";
import { stepReference } from "../scripts/step-reference.ts";
import { commonSettings } from "../src/engine/pipeline.ts";
import { definePipeline, init, loadPipeline, recipeNames } from "../src/index.ts";
import { registry } from "../src/steps/registry.ts";
import { mockProvider } from "./provider.ts";
import { documents, jsonLines, workspace } from "./support.ts";
import { TINY_CLASSIFIERS, writeTinyModel } from "./tiny-models.ts";

const PAGES = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))];
const blocksIn = (page, language) =>
  [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`{3}${language}\\n(.*?)^\`{3}`, "gms"))].map(
    ([, code]) => code,
  );

test('the step reference matches the schemas (if not, run "npm run docs")', () => {
  expect(readFileSync("docs/steps.md", "utf8")).toBe(stepReference());
});

test("every link leads to a file and a heading", () => {
  const headingsIn = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)/g)].flatMap(
      ([link, file, heading]) => {
        const path = file ? join(dirname(page), file) : page;
        return existsSync(path) && (!heading || headingsIn(path).includes(heading)) ? [] : `${page} ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test("every config in the docs and the recipes is valid", () => {
  let checked = 0;
  for (const config of PAGES.flatMap((page) => blocksIn(page, "yaml")).map((code) => parse(code))) {
    if (config.steps) definePipeline(config);
    for (const step of Object.values(config).filter((each) => each?.uses)) {
      z.strictObject({ ...commonSettings.shape, ...registry.get(step.uses).settings.shape }).parse(step);
      checked++;
    }
  }
  expect(checked).toBeGreaterThan(20);
  for (const recipe of recipeNames())
    for (const file of init(recipe, workspace().dir).filter((name) => /(corpusmith|config_\w+)\.yaml$/.test(name)))
      loadPipeline(file);
});

test("the library's examples have sound types, and print what they say", { timeout: 120_000 }, () => {
  const space = workspace({ "package.json": '{ "type": "module" }' });
  mkdirSync(space.path("node_modules"));
  symlinkSync(resolve("."), space.path("node_modules/corpusmith"));
  writeTinyModel(
    space.path("my-scorer"),
    Object.values(TINY_CLASSIFIERS).find(({ id2label }) => Object.keys(id2label).length < 3),
  );
  for (const [index, code] of blocksIn("docs/library.md", "ts").entries()) {
    const [, named] = /^\/\/ (\S+\.ts)\n/.exec(code) ?? [];
    space.write(named ?? `example-${index}.ts`, code);
    if (named) continue;
    space.write("example.js", transformSync(code, { loader: "ts" }).code);
    const { status, stdout, stderr } = spawnSync(process.execPath, ["example.js"], {
      cwd: space.dir,
      encoding: "utf8",
    });
    expect(status, stderr).toBe(0);
    expect(stdout.split("\n")).toEqual(
      expect.arrayContaining([...code.matchAll(/^\/\/ (.*)/gm)].map(([, line]) => line)),
    );
  }
  for (const page of ["synthetic", "steps"]) space.write(`${page}.ts`, blocksIn(`docs/${page}.md`, "ts")[0]);
  space.write(
    "wrong.ts",
    'import { definePipeline } from "corpusmith";\n// @ts-expect-error\ndefinePipeline({ steps: { a: { uses: "chunk", characters: "many" } } });',
  );
  const compilerOptions = {
    paths: { corpusmith: [resolve("src/index.ts")] },
    typeRoots: [resolve("node_modules/@types")],
  };
  space.write(
    "tsconfig.json",
    JSON.stringify({ extends: resolve("tsconfig.json"), compilerOptions, include: ["*.ts"], exclude: [] }),
  );
  expect(spawnSync(resolve("node_modules/.bin/tsc"), { cwd: space.dir, encoding: "utf8" })).toMatchObject({
    status: 0,
    stdout: "",
  });
});

test("the examples of a map function and a prompt function run", async () => {
  const mock = await mockProvider();
  const space = workspace({
    "a.jsonl": jsonLines(documents(["tides", "lorem ipsum"]).map((row) => ({ ...row, count: 2 }))),
    "map.ts": blocksIn("docs/steps.md", "ts")[0],
    "prompt.ts": blocksIn("docs/synthetic.md", "ts")[0],
  });
  const { sql } = await space.run({
    raw: { uses: "read", sources: ["a.jsonl"] },
    mapped: { uses: "map", module: "map.ts" },
    asked: { uses: "generate", prompt: "prompt.ts", model: mock.model() },
  });
  expect(await sql("SELECT length, prompt FROM asked")).toEqual([
    { length: 5, prompt: "Write 2 questions about:\ntides" },
  ]);
});
