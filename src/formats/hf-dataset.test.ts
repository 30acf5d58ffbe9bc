import { tmpdir } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { workspace } from "../../test/support.ts";
import { Database } from "../sql/database.ts";
import { HF_DATA_FILE, readHfDataset, writeHfDataset } from "./hf-dataset.ts";

async function written(query) {
  const database = await Database.open({ threads: 1, memoryBytes: 2e8, spillDir: tmpdir() });
  onTestFinished(() => database.close());
  const folder = workspace();
  await writeHfDataset(folder.dir, { database, query, fingerprint: "abc" });
  return { ...folder, expected: await database.rows(query) };
}

async function rowsIn(folder) {
  const rows = [];
  for await (const batch of readHfDataset(folder)) rows.push(...batch);
  return rows;
}

test("rows come back as they were, over several batches, with nulls at every depth", async () => {
  const { dir, expected, read } = await written(
    `SELECT (1::BIGINT << 60) + n AS wide, n, (n / 4)::FLOAT AS loss, nullif(n % 3, 0) = 1 AS flag, 'é😀' || nullif(n % 5, 0) AS text,
       CASE WHEN n % 7 > 0 THEN [{ op: 'a' || n, span: [n, NULL] }, NULL][:n % 3] END AS edits FROM range(5000) t(n)`,
  );
  expect(await rowsIn(dir)).toEqual(expected);
  expect(JSON.parse(read("dataset_info.json")).features.loss).toEqual({ dtype: "float32", _type: "Value" });
});

test("a dataset may have no rows", async () => {
  expect(await rowsIn((await written("SELECT 'a' AS text WHERE false")).dir)).toEqual([]);
});

test("a wrong or damaged folder says why", async () => {
  await expect(rowsIn(workspace().dir)).rejects.toThrow(/not a dataset saved with save_to_disk/);
  await expect(rowsIn(workspace({ "dataset_dict.json": "{}" }).dir)).rejects.toThrow(/holds several splits/);
  const { dir, write, snapshot } = await written("FROM range(1000)");
  const whole = Buffer.from(snapshot(".")[HF_DATA_FILE], "latin1");
  for (const damaged of ["", "not arrow at all", whole.subarray(0, 2000)]) {
    write(HF_DATA_FILE, damaged);
    await expect(rowsIn(dir)).rejects.toThrow(/not a readable Arrow file/);
  }
});
