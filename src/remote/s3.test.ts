import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { gzipSync } from "node:zlib";
import { AwsClient } from "aws4fetch";
import { expect, onTestFinished, test, vi } from "vitest";
import { jsonLines, workspace } from "../../test/support.ts";

const hasServer = spawnSync("weed", ["version"]).status === 0;
if (!hasServer) console.warn('Skipped the test against a real S3 server: SeaweedFS ("weed") is not on the PATH.');

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

test.skipIf(!hasServer)("a real S3 server: signatures, paging, globs and errors", { timeout: 120_000 }, async () => {
  const identity = {
    name: "tester",
    credentials: [{ accessKey: "dummy-key", secretKey: "dummy-secret" }],
    actions: ["Admin"],
  };
  const space = workspace({ "s3.json": JSON.stringify({ identities: [identity] }) });
  const ports = await freePorts(8);
  const flags = ["s3", "master", "volume", "filer"].flatMap((part, index) => [
    `-${part}.port=${ports[2 * index]}`,
    `-${part}.port.grpc=${ports[2 * index + 1]}`,
  ]);
  const local = [
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-master.telemetry=false",
    "-s3.port.iceberg=0",
    "-master.volumeSizeLimitMB=16",
  ];
  const server = spawn("weed", ["server", "-dir=.", "-s3", "-s3.config=s3.json", ...local, ...flags], {
    cwd: space.dir,
    stdio: "ignore",
  });
  onTestFinished(async () => {
    server.kill("SIGKILL");
    await once(server, "exit");
  });
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = new AwsClient({
    accessKeyId: "dummy-key",
    secretAccessKey: "dummy-secret",
    service: "s3",
    region: "us-east-1",
    retries: 3,
  });
  const put = async (key, body) =>
    expect((await client.fetch(`${endpoint}/corpus${key}`, { method: "PUT", body })).status).toBe(200);
  await vi.waitFor(() => put(""), { timeout: 60_000, interval: 300 });
  await vi.waitFor(() => put("/odd/a%20b%2B%C3%A9.jsonl.gz", gzipSync(jsonLines([{ text: "odd" }]))), {
    timeout: 30_000,
    interval: 300,
  });
  // More than one page of a listing.
  const names = Array.from({ length: 1010 }, (_, index) => `text ${index}`);
  for (const [index, text] of names.entries()) await put(`/shards/part-${index}.jsonl`, jsonLines([{ text }]));
  await put("/shards2/part-0.jsonl", jsonLines([{ text: "old" }]));

  vi.stubEnv("CORPUSMITH_CACHE", space.path("cache"));
  const read = async (path) =>
    (await space.run({ raw: { uses: "read", sources: [{ path, endpoint }] } })).column("SELECT text FROM raw");
  expect(await read("s3://corpus/shards")).toEqual(names);
  expect(await read("s3://corpus/shards*/part-0.*")).toEqual(["text 0", "old"]);
  expect(await read("s3://corpus/odd/a b+é.jsonl.gz")).toEqual(["odd"]);
  await expect(read("s3://corpus/nothing")).rejects.toThrow(/There is no object at/);
  await expect(read("s3://absent/a")).rejects.toThrow(/NoSuchBucket/);
  vi.stubEnv("AWS_SECRET_ACCESS_KEY", "wrong");
  await expect(read("s3://corpus/odd/")).rejects.toThrow(/SignatureDoesNotMatch.*AWS_ACCESS_KEY_ID/);
});
