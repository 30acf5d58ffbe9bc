// Lets "npm start" and "npm test" work on a fresh clone, and after a pull that changed the dependencies.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const packagesOf = (lockFile) => (existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, "utf8")).packages : {});
const installed = packagesOf("node_modules/.package-lock.json");
// ONNX Runtime is optional only so that an install outlives its failed download of the CUDA provider.
const isNeeded = (path, optional) => path !== "" && (!optional || path.endsWith("/onnxruntime-node"));
const isMissing = ([path, { version, optional }]) => isNeeded(path, optional) && installed[path]?.version !== version;

if (Object.entries(packagesOf("package-lock.json")).some(isMissing)) {
  process.env.ONNXRUNTIME_NODE_INSTALL ??= "skip";
  const { status } = spawnSync("npm ci --include=dev --no-audit --no-fund", { stdio: ["ignore", 2, 2], shell: true });
  process.exitCode = status ?? 1;
}
