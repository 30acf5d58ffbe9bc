import { hash } from "node:crypto";
import { rmSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { serve } from "../../test/http-server.ts";
import { documents, jsonLines, sentences, workspace, zip } from "../../test/support.ts";
import { newAgent } from "./http.ts";

function project() {
  const space = workspace();
  vi.stubEnv("CORPUSMITH_CACHE", space.path("cache"));
  return {
    ...space,
    read: (source, languages, options) => space.run({ raw: { uses: "read", languages, sources: [source] } }, options),
  };
}

const texts = (result) => result.column("SELECT text FROM raw");

test("a server on this machine is reached without the proxy", async () => {
  const [proxy, server] = [await serve(({ send }) => send(502, "")), await serve(({ send }) => send(200, "here"))];
  for (const [name, value] of Object.entries({ http_proxy: proxy.origin, no_proxy: "" })) vi.stubEnv(name, value);
  const agent = await newAgent(2);
  const { body } = await agent.request({ origin: server.origin, path: "/", method: "GET" });
  expect(await body.text()).toBe("here");
  await agent.close();
});

describe("a URL", () => {
  const LINES = sentences(3000);
  const BODY = gzipSync(jsonLines(documents(LINES)));

  test("resumes a broken download, waits out a busy server, and is then never asked again", async () => {
    const server = await serve(({ method, headers, send, response, log }) => {
      const gets = log.filter((each) => each.method === "GET").length;
      const from = Number(/\d+/.exec(headers.range ?? "0")[0]);
      if (method === "HEAD") return send(200, BODY, { etag: '"v1"' });
      if (gets === 1) return send(429, "", { "retry-after": "0" });
      if (gets === 2)
        return response
          .writeHead(200, { "content-length": BODY.length })
          .write(BODY.subarray(0, 9000), () => setTimeout(() => response.destroy(), 50));
      send(206, BODY.subarray(from), {
        etag: '"v1"',
        "content-encoding": "gzip",
        "content-range": `bytes ${from}-${BODY.length - 1}/${BODY.length}`,
      });
    });
    const space = project();
    const source = { path: `${server.origin}/my%20data.jsonl.gz?signature=secret`, sha256: hash("sha256", BODY) };
    const result = await space.read(source);
    expect(await texts(result)).toEqual(LINES);
    expect(await result.column("SELECT DISTINCT dataset FROM raw")).toEqual(["my data"]);
    expect(server.log.map(({ headers }) => headers.range)).toEqual([undefined, undefined, undefined, "bytes=9000-"]);

    server.stop();
    expect((await space.read(source)).ran).toEqual([]);
    rmSync(space.path("outputs"), { recursive: true });
    const offline = await space.read(source);
    expect(await texts(offline)).toEqual(LINES);
    expect(offline.report("raw").notes.join()).toMatch(/copy in the cache/);
    expect(offline.report("raw").notes.join()).not.toContain("secret");
  });

  test("that always breaks off, and cannot resume, is given up", async () => {
    const { origin } = await serve(({ method, send, response, log }) => {
      if (method === "HEAD") return send(200, BODY);
      response
        .writeHead(200, { "content-length": BODY.length })
        .write(BODY.subarray(0, log.length % 2 ? 10 : 20), () => setTimeout(() => response.destroy(), 20));
    });
    await expect(project().read(`${origin}/a.jsonl.gz`)).rejects.toThrow(/keeps breaking off/);
  });

  test("has its password in no id", async () => {
    const { origin } = await serve(({ send }) => send(200, "<p>Text.</p>"));
    const result = await project().read(origin.replace("//", "//user:secret@"));
    expect(await result.column("SELECT id FROM raw")).toEqual([expect.not.stringContaining("secret")]);
  });

  test("stays as it was first read, until a refresh", async () => {
    let version = "old";
    const { origin } = await serve(({ method, send }) =>
      method === "HEAD" ? send(403) : send(200, jsonLines([{ text: version }]), { etag: `"${version}"` }),
    );
    const space = project();
    await space.read(`${origin}/a.jsonl`);
    version = "new";
    expect(await texts(await space.read(`${origin}/a.jsonl`))).toEqual(["old"]);
    expect(await texts(await space.read(`${origin}/a.jsonl`, [], { refresh: true }))).toEqual(["new"]);
  });

  test("has its signature in no exported file", async () => {
    const { origin } = await serve(({ send }) => send(200, jsonLines([{ text: "a" }])));
    const space = project();
    const raw = { uses: "read", sources: [`${origin}/a.jsonl?signature=secret`] };
    await space.run({ raw, release: { uses: "export", reports: true, stages: true } });
    expect(space.snapshot("release")["README.md"]).toContain("/a.jsonl");
    expect(JSON.stringify(space.snapshot("release"))).not.toContain("secret");
  });

  test("is refused when its checksum is wrong, or it is not there", async () => {
    const { origin } = await serve(({ path, send }) => (path === "/a.jsonl" ? send(200, "{}") : send(404)));
    await expect(project().read({ path: `${origin}/a.jsonl`, sha256: "0".repeat(64) })).rejects.toThrow(
      /does not match its checksum/,
    );
    await expect(project().read(`${origin}/b.jsonl?key=secret`)).rejects.toThrow(/b\.jsonl answered with HTTP 404\.$/);
  });
});

describe("the Hugging Face Hub", () => {
  const SHA = "c".repeat(40);
  const pair = (en, so) => jsonLines([{ translation: { en, so } }]);
  const config = (name) => ({
    config_name: name,
    data_files: ["train", "test"].map((split) => ({ split, path: `${name}/${split}-*` })),
  });
  const FILES = {
    "README.md": "x",
    "en-so/train-0.jsonl": pair("a <\\/p>", "b"),
    "en-so/train-1.jsonl": pair("c", "d"),
    "en-so/test-0.jsonl": pair("e", "f"),
    "de-en/train-0.jsonl": "{}",
  };

  /** Lists two entries a page, and sends files by way of another host, as the Hub does. */
  async function hub(files, cardData, { repository = "owner/name", token, corrupt } = {}) {
    let active = 0;
    const storage = await serve(({ path, send }) => {
      storage.busiest = Math.max(storage.busiest ?? 0, ++active);
      setTimeout(() => {
        active--;
        send(200, corrupt ? files[path.slice(1)].toUpperCase() : files[path.slice(1)]);
      }, 100);
    });
    const server = await serve(({ path, query, headers, send }) => {
      if (token && headers.authorization !== `Bearer ${token}`)
        return send(401, { error: "restricted" }, { "x-error-code": "GatedRepo" });
      const [, api, verb, revision, rest] =
        new RegExp(`^(/api)?/(?:datasets|models)/${repository}/(revision|tree|resolve)/([^/]+)/?(.*)`).exec(path) ?? [];
      if (!verb) return send(404, { error: "Repository not found" }, { "x-error-code": "RepoNotFound" });
      if (![SHA, ...(verb === "revision" ? ["main", "v1"] : [])].includes(revision))
        return send(404, {}, { "x-error-code": "RevisionNotFound" });
      if (verb === "revision") return send(200, { sha: SHA, cardData });
      if (!api) return send(302, "", { location: `${storage.origin}/${rest}` });
      const entries = Object.entries(files)
        .filter(([name]) => name.startsWith(rest))
        .map(([name, text], index) => ({
          type: "file",
          path: name,
          size: text.length,
          oid: hash("sha1", `blob ${text.length}\0${text}`),
          lfs: index % 2 ? { oid: hash("sha256", text), size: text.length } : undefined,
        }));
      const cursor = Number(query.get("cursor"));
      const link =
        cursor + 2 < entries.length
          ? { link: `<${server.origin}${path}?recursive=true&cursor=${cursor + 2}>; rel="next"` }
          : {};
      send(200, [{ type: "directory", path: "en-so" }, ...entries.slice(cursor, cursor + 2)], link);
    });
    vi.stubEnv("HF_ENDPOINT", server.origin);
    return storage;
  }

  test("takes the config of the languages and the train split, at a locked revision, in parallel", async () => {
    const storage = await hub(
      FILES,
      { license: "mit", configs: [config("de-en"), config("en-so")] },
      { token: "dummy" },
    );
    const space = project();
    await expect(space.read("hf://datasets/owner/name", ["so", "en"])).rejects.toThrow(/gated.*HF_TOKEN/);
    vi.stubEnv("HF_TOKEN", "dummy");
    const result = await space.read("hf://datasets/owner/name", ["eng", "som"]);
    expect(await result.sql("SELECT dataset, license, target_text FROM raw")).toEqual(
      ["b", "d"].map((target_text) => ({ dataset: "name", license: "mit", target_text })),
    );
    expect(result.report("raw").findings.revisions).toEqual({ name: SHA });
    expect(storage.busiest).toBe(2);
    expect(storage.log.some(({ headers }) => headers.authorization)).toBe(false);
    expect(JSON.stringify(space.snapshot("outputs"))).not.toContain("dummy");
  });

  test.each([
    [{ path: "hf://owner/name@v1", config: "en-so", split: ["test", "train"] }, ["f", "b", "d"]],
    [{ path: "hf://datasets/owner/name/en-so/*-0.jsonl" }, ["f", "b"]],
  ])("%j, with a card and without", async (source, expected) => {
    for (const card of [{ configs: [config("de-en"), config("en-so")] }, undefined]) {
      await hub(FILES, card);
      expect(await (await project().read(source, ["en", "so"])).column("SELECT target_text FROM raw")).toEqual(
        expected,
      );
    }
  });

  test("a known corpus gets its licence and its own repair", async () => {
    await hub(FILES, { configs: [config("en-so")] }, { repository: "Helsinki-NLP/opus_paracrawl" });
    const result = await project().read("hf://datasets/Helsinki-NLP/opus_paracrawl", ["en", "so"]);
    expect(await result.sql("SELECT license, source_text FROM raw LIMIT 1")).toEqual([
      { license: "CC0-1.0", source_text: "a" },
    ]);
  });

  test("a trial run downloads only the first file", async () => {
    const storage = await hub(FILES, { configs: [config("en-so")] });
    await project().read("hf://datasets/owner/name", ["en", "so"], { limit: 5 });
    expect(storage.log).toHaveLength(1);
  });

  test.each([
    [{ path: "hf://datasets/owner/other" }, /does not exist, or is private/],
    [{ revision: "v9" }, /no such revision/],
    [{ config: "en-sw" }, /no config "en-sw"\. Did you mean "en-so"/],
    [{ split: "dev" }, /no split "dev"/],
    [{ split: "test" }, /does not match its checksum/],
  ])("%j is refused", async (source, message) => {
    await hub(FILES, { configs: [config("en-so")] }, { corrupt: true });
    await expect(project().read({ path: "hf://datasets/owner/name", ...source }, ["en", "so"])).rejects.toThrow(
      message,
    );
  });
});

describe("OPUS", () => {
  async function opus() {
    const offers = [
      ["ParaCrawl", "v8", "False"],
      ["ParaCrawl", "v9", "True"],
      ["Other", "v1", "True"],
    ];
    const server = await serve(({ path, query, send }) => {
      const [, corpus, version] = /OPUS-(\w+)\/(\w+)/.exec(path) ?? [];
      if (corpus)
        return send(
          200,
          zip({
            README: "License: Some-1.0\n",
            [`${corpus}.en-so.en`]: `${version}<\\/p>\n`,
            [`${corpus}.en-so.so`]: "x\n",
            [`${corpus}.en-so.xml`]: "",
          }),
        );
      const fitting = offers.filter(
        ([, , latest]) =>
          query.get("source") === "en" &&
          query.get("target") === "so" &&
          (query.get("version") !== "latest" || latest === "True"),
      );
      const url = (name, release) => `${server.origin}/OPUS-${name}/${release}/moses/en-so.txt.zip`;
      send(200, {
        corpora: fitting.map(([name, release, latest]) => ({
          corpus: name,
          version: release,
          latest,
          preprocessing: "moses",
          source: "en",
          target: "so",
          size: 1,
          documents: "",
          url: url(name, release),
        })),
      });
    });
    vi.stubEnv("OPUS_API_URL", `${server.origin}/opusapi/`);
  }

  test("a known corpus lends its licence to no other path of the source", async () => {
    await opus();
    const space = project();
    space.write("mine.tsv", "Mine\tKayga\n");
    const result = await space.read({ path: ["opus://ParaCrawl", "mine.tsv"] }, ["en", "so"]);
    expect(await result.column("SELECT license FROM raw")).toEqual(["CC0-1.0", "unknown"]);
  });

  test.each([
    ["opus://paracrawl", { dataset: "paracrawl", license: "CC0-1.0", target_text: "v9" }],
    ["opus://ParaCrawl@v8", { dataset: "ParaCrawl", license: "CC0-1.0", target_text: "v8" }],
    ["opus://Other", { dataset: "Other", license: "Some-1.0", target_text: "v1<\\/p>" }],
  ])("%s", async (path, row) => {
    await opus();
    expect(
      await (await project().read(path, ["som", "eng"])).sql("SELECT dataset, license, target_text FROM raw"),
    ).toEqual([row]);
  });

  test.each([
    ["opus://ParaCraw", /Did you mean "ParaCrawl"/],
    ["opus://ParaCrawl@v70", /no version v70/],
    ["opus://MT560", /on the Hugging Face Hub/],
  ])("%s is refused", async (path, message) => {
    await opus();
    await expect(project().read(path, ["en", "so"])).rejects.toThrow(message);
  });
});

test("S3 is asked again in the bucket's own region, and listed page by page", async () => {
  const body = (key) => jsonLines([{ text: key }]);
  const server = await serve(({ path, query, headers, send }) => {
    if (!headers.authorization?.includes("/eu-north-1/s3/"))
      return send(301, "<Error><Code>PermanentRedirect</Code></Error>", { "x-amz-bucket-region": "eu-north-1" });
    if (!query.has("list-type")) return send(200, body(path.slice("/bucket/".length)));
    const [key, more] =
      query.get("continuation-token") === "a+b="
        ? ["in/b&c.jsonl", ""]
        : ["in/a.jsonl", "<NextContinuationToken>a+b=</NextContinuationToken>"];
    const object = `<Contents><Key>${key.replace("&", "&amp;")}</Key><Size>${body(key).length}</Size><ETag>&quot;${hash("md5", body(key))}&quot;</ETag></Contents>`;
    send(200, `<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">${more}${object}</ListBucketResult>`);
  });
  expect(await texts(await project().read({ path: "s3://bucket/in", endpoint: server.origin }))).toEqual([
    "in/a.jsonl",
    "in/b&c.jsonl",
  ]);
});
