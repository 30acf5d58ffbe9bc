import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { loadPipeline, rows, status } from "../src/index.ts";
import { serve } from "./http-server.ts";
import { mockProvider } from "./provider.ts";
import { startSlurm } from "./slurm-cluster.ts";
import { documents, jsonLines, sentences, workspace } from "./support.ts";
import { writeTinyModel } from "./tiny-models.ts";

describe.skipIf(!process.env.CORPUSMITH_TEST_SLURM)(
  "on a real Slurm (set CORPUSMITH_TEST_SLURM)",
  { timeout: 240_000 },
  () => {
    let cluster = null;
    beforeAll(async () => {
      cluster = await startSlurm({ maxArraySize: 3 });
    }, 60_000);
    afterAll(() => cluster.stop());
    const queue = () => cluster.slurm("squeue", "-h", "-r", "-o", "%i").split("\n").filter(Boolean);

    /** Runs the config in a folder with an awkward name on Slurm, and in another locally. */
    function twice(files, config) {
      const space = workspace();
      const [far, near] = ['50%a "$(x)"', "local"].map((folder) => {
        for (const [name, contents] of Object.entries({ ...files, "corpusmith.yaml": JSON.stringify(config) }))
          space.write(`${folder}/${name}`, contents);
        const file = space.path(`${folder}/corpusmith.yaml`);
        return {
          path: (name) => space.path(`${folder}/${name}`),
          cli: (...args) => space.start("-c", file, ...args).ended,
          pipeline: () => loadPipeline(file),
        };
      });
      const expectSameTables = async () => {
        expect(await near.cli("run")).toMatchObject({ status: 0 });
        const rounded = (key, value) => (typeof value === "number" && key !== "" ? expect.closeTo(value, 4) : value);
        for (const view of Object.keys(config.steps).flatMap((step) => [step, `${step}_rejected`])) {
          const [own, expected] = await Promise.all(
            [far, near].map(({ pipeline }) => rows(pipeline(), `FROM ${view}`)),
          );
          if (JSON.stringify(own) !== JSON.stringify(expected))
            expect(own).toEqual(JSON.parse(JSON.stringify(expected), rounded));
        }
        expect((await far.cli("verify")).status).toBe(0);
      };
      return { space, far, near, expectSameTables };
    }

    test("pairs over several shards give the local tables, and nothing is submitted twice", async () => {
      const [sources, targets] = [1, 2].map((seed) => sentences(30_000, { seed }));
      const files = { "a.en": `${sources.join("\n")}\n`, "a.so": `${targets.with(5, sources[5]).join("\n")}\n` };
      const { far, expectSameTables } = twice(files, {
        resources: { shards: 50, throttle: 2 },
        steps: {
          raw: { uses: "read", languages: ["en", "so"], sources: [{ path: { en: "a.en", so: "a.so" } }] },
          cleaned: { uses: "normalize" },
          filtered: { uses: "filter" },
          grouped: { uses: "near-dedup" },
          final: { uses: "split", dev: 50, test: 50 },
          release: { uses: "export" },
        },
      });
      expect((await far.cli("run", "--on", "slurm")).stderr).toMatch(
        /cleaned \+ filtered \+ grouped: job \d+, 3 tasks/,
      );
      expect((await far.cli("run", "--on", "slurm")).stderr).toContain("Nothing was missing");
      expect(await far.cli("run")).toMatchObject({ status: 1, stderr: expect.stringContaining("has jobs on Slurm") });
      expect(await far.cli("run", "--on", "slurm", "--wait")).toMatchObject({ status: 0 });
      expect((await far.cli("run")).stderr).not.toMatch(/ rows/);
      await expectSameTables();
    });

    test("a killed task blocks only what needs it, and a rerun does only what it left", async () => {
      let isHanging = true;
      const mock = await mockProvider((prompt) =>
        isHanging && prompt === texts[7] ? new Promise(() => {}) : `echo ${prompt}`,
      );
      const texts = sentences(24);
      const { far, near, expectSameTables } = twice(
        { "data.jsonl": jsonLines(documents(texts)) },
        {
          resources: { shards: 2 },
          steps: {
            raw: { uses: "read", sources: ["data.jsonl"] },
            asked: { uses: "generate", template: "{{ text }}", model: mock.model({ concurrency: 1 }) },
            release: { uses: "export" },
            clumsy: { uses: "perturb", from: "raw", operations: ["shuffle"] },
            likely: { uses: "score", model: "model" },
            queries: { uses: "sql", query: "FROM raw LIMIT 3" },
            influence: {
              uses: "attribute",
              from: "raw",
              model: "model",
              queries: { some: "queries" },
              method: "trackstar",
              downweight_components: 5,
              projection_dim: 4,
            },
          },
        },
      );
      for (const { path } of [far, near]) writeTinyModel(path("model"));
      const waiting = far.cli("run", "--on", "slurm", "--wait");
      const hung = await vi.waitFor(
        async () => {
          const { tasks } = (await status(far.pipeline()))[1];
          expect(tasks.map(({ state }) => state).sort()).toEqual(["done", "pending", "running"]);
          expect(mock.inFlight).toBe(1);
          return tasks.find(({ state }) => state === "running");
        },
        { timeout: 40_000, interval: 500 },
      );
      cluster.slurm("scancel", hung.job);
      const failed = await waiting;
      expect(failed.status).toBe(1);
      expect(failed.stdout).toMatch(
        /likely +score +done.*asked +shard \d +failed.*release +commit +not run.*CANCELLED/s,
      );

      isHanging = false;
      const again = await far.cli("run", "--on", "slurm", "--wait");
      expect(again.stderr).toMatch(/^asked: job \d+, 1 task\nasked: job \d+, commit\nrelease: job \d+, commit\n$/);
      expect(again.status).toBe(0);
      expect(mock.sent()).toEqual([...texts, texts[7]].sort());
      await expectSameTables();
    });

    test("a source is fetched before submission, so the jobs need no network", async () => {
      const server = await serve(({ send }) => send(200, Buffer.from(jsonLines(documents(["a", "b"])))));
      const steps = { raw: { uses: "read", sources: [`${server.origin}/a.jsonl`] } };
      const { far, space } = twice({}, { resources: { options: ["--hold"] }, steps });
      vi.stubEnv("CORPUSMITH_CACHE", space.path("cache"));
      await far.cli("run", "--on", "slurm");
      const requests = server.log.length;
      cluster.slurm("scontrol", "release", queue()[0]);
      expect((await far.cli("run", "--on", "slurm", "--wait")).stdout).toMatch(/raw +read +done +2 +2/);
      expect(server.log).toHaveLength(requests);
    });

    test("cancel stops this project's jobs and no others", async () => {
      const stranger = cluster.slurm("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true");
      const config = {
        resources: { setup: ["sleep 100"] },
        steps: { raw: { uses: "read", sources: ["data.jsonl"] }, clean: { uses: "normalize" } },
      };
      const { far, near, space } = twice({ "data.jsonl": jsonLines(documents(["a"])) }, config);
      await near.cli("run", "--on", "slurm");
      const others = queue();
      await far.cli("run", "--on", "slurm");
      expect(others).toContain(stranger);
      space.write("local/corpusmith.yaml", JSON.stringify({ ...config, seed: 1 }));
      expect((await near.cli("run", "--on", "slurm")).stderr).toContain("with other settings");
      await far.cli("cancel");
      await vi.waitFor(() => expect(queue().sort()).toEqual(others.sort()), 20_000);
      await near.cli("cancel");
      await vi.waitFor(() => expect(queue()).toEqual([stranger]), 20_000);
    });
  },
);
