// ONNX Runtime's install script downloads its CUDA provider, and where it cannot, npm drops the whole package.
// This runs before that script, and tries it. After a failure, empty files tell it that there is nothing to fetch.
import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";

const require = createRequire(import.meta.url);
const platform = `${process.platform}/${process.arch}`;

function tryDownload() {
  const folder = dirname(require.resolve("onnxruntime-node/package.json"));
  if (spawnSync(process.execPath, [join(folder, "script/install.js")], { stdio: "ignore" }).status === 0) return;
  const { requirements, manifests } = require(join(folder, "script/install-metadata.js"));
  for (const name of requirements[platform].flatMap((part) => Object.keys(manifests[`${platform}:${part}`]))) {
    const path = join(folder, "bin/napi-v6", platform, name);
    if (!existsSync(path)) writeFileSync(path, "");
  }
  console.error('The CUDA provider could not be downloaded. Models run without it; see "corpusmith doctor".');
}

try {
  // In a clone, this runs too late, and install-missing.mjs does the job.
  if (import.meta.dirname.split(sep).includes("node_modules")) tryDownload();
} catch (error) {
  console.error(`ONNX Runtime was left as it is: ${error.message}`);
}
