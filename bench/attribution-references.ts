/** Remakes test/references: what transformers and Bergson compute on the tests' tiny models. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TINY_CONFIGS, TINY_TEXTS, writeTinyModel } from "../test/tiny-models.ts";

const folder = mkdtempSync(join(tmpdir(), "corpusmith-references-"));
try {
  for (const [name, config] of Object.entries(TINY_CONFIGS)) writeTinyModel(join(folder, "models", name), config);
  writeFileSync(join(folder, "texts.json"), JSON.stringify(TINY_TEXTS));
  const python = process.env.PEER_PYTHON ?? "python3";
  execFileSync(python, ["bench/attribution_peers.py", "references", folder, "test/references"], { stdio: "inherit" });
} finally {
  rmSync(folder, { recursive: true });
}
