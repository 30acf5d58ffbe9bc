import { hash } from "node:crypto";
import { readFileSync, readlinkSync, rmSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { serve } from "../../test/http-server.ts";
import { jsonLines, workspace } from "../../test/support.ts";
import { TINY_CONFIGS, TINY_CORPUS, writeTinyModel } from "../../test/tiny-models.ts";
import { sentenceModelIn } from "../nn/inference/sentence-model.ts";
import { modelFolder } from "./model-setting.ts";

const COMMIT = "a1".repeat(20);
const CACHED = "home/hub/models--acme--tiny";

/** A Hub with one private model, and a project that uses it. */
async function setUp(config = TINY_CONFIGS.llama, files = {}) {
  const space = workspace({ "rows.jsonl": jsonLines(TINY_CORPUS.plain), "served/pytorch_model.bin": "unused" });
  writeTinyModel(space.path("served"), TINY_CONFIGS.llama, { shards: 2 });
  space.write("served/config.json", JSON.stringify(config));
  for (const [name, json] of Object.entries(files)) space.write(`served/${name}`, JSON.stringify(json));
  const bytesOf = (name) => readFileSync(space.path(`served/${name}`));
  const tree = Object.keys(space.snapshot("served")).map((path) => {
    const size = bytesOf(path).length;
    return { type: "file", path, size, lfs: { oid: hash("sha256", bytesOf(path)), size } };
  });
  const server = await serve(({ path, headers, send }) => {
    if (headers.authorization !== "Bearer dummy") return send(401);
    if (path.includes("/revision/")) return send(200, { sha: COMMIT });
    send(200, path.includes("/tree/") ? tree : bytesOf(path.split(`${COMMIT}/`)[1]));
  });
  const environment = {
    HF_ENDPOINT: server.origin,
    HF_TOKEN: "dummy",
    HF_HOME: space.path("home"),
    HF_HUB_CACHE: "",
    HF_HUB_OFFLINE: "",
  };
  for (const [name, value] of Object.entries({ ...environment, CORPUSMITH_CACHE: space.path("cache") }))
    vi.stubEnv(name, value);
  const run = () =>
    space.run({
      rows: { uses: "read", sources: ["rows.jsonl"] },
      scored: { uses: "attribute", model: "acme/tiny", device: "cpu", queries: { own: "rows" } },
    });
  const downloads = () =>
    server.log.filter(({ path }) => path.includes("/resolve/")).map(({ path }) => path.split("/").at(-1));
  return { space, server, run, downloads };
}

test("a model comes from the Hub once, into the standard cache, and then works offline", async () => {
  const { space, server, run, downloads } = await setUp();
  expect((await run()).report("scored").kept).toBe(4);
  expect(downloads().filter((name) => /\.(bin|safetensors)$/.test(name))).toEqual([
    "model-0.safetensors",
    "model-1.safetensors",
  ]);
  expect(space.read(`${CACHED}/refs/main`)).toBe(COMMIT);
  expect(readlinkSync(space.path(`${CACHED}/snapshots/${COMMIT}/config.json`))).toMatch(/^\.\.\/\.\.\/blobs\/\w{64}$/);

  const requests = server.log.length;
  expect((await run()).ran).toEqual([]);
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  const anew = () => {
    for (const folder of ["outputs", "scored"]) rmSync(space.path(folder), { recursive: true });
    return run();
  };
  expect((await anew()).report("scored").kept).toBe(4);
  rmSync(space.path("home"), { recursive: true });
  await expect(anew()).rejects.toThrow("HF_HUB_OFFLINE is set");
  expect(server.log).toHaveLength(requests);
});

test("a model that cannot run is refused before its weights are fetched", async () => {
  const { run, downloads } = await setUp({ model_type: "mamba" });
  await expect(run()).rejects.toThrow('"mamba", is not supported');
  expect(downloads().filter((name) => name.endsWith(".safetensors"))).toEqual([]);
  vi.stubEnv("HF_TOKEN", "");
  await expect(run()).rejects.toThrow("set HF_TOKEN");
});

test("a sentence model's pooling comes with it, also into a cache that holds the rest", async () => {
  const { space } = await setUp(TINY_CONFIGS.llama, {
    "modules.json": [{ type: "sentence_transformers.models.Pooling" }],
    "1_Pooling/config.json": { pooling_mode_cls_token: true },
  });
  const context = { settings: { model: "acme/tiny" }, baseDir: space.dir, workDir: space.path("work"), progress() {} };
  const folder = await modelFolder(context);
  expect(sentenceModelIn(folder).pooling).toBe("cls");
  rmSync(`${folder}/1_Pooling`, { recursive: true });
  expect(sentenceModelIn(await modelFolder(context)).pooling).toBe("cls");
});
