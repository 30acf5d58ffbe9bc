/** What this machine can run, found by trying it, and how to add the rest. */
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import manifest from "../package.json" with { type: "json" };
import { hostBytes, nvidiaGpus, PRECISIONS, whyUnusable } from "./nn/runtime/device.ts";
import type { Provider } from "./nn/runtime/onnx-forms.ts";
import { loadOnnxRuntime } from "./nn/runtime/onnx-runtime.ts";
import { hubCacheDir, isOffline } from "./remote/hub-cache.ts";
import { cld } from "./text/language-id.ts";
import { messageOf } from "./util/errors.ts";
import { formatBytes, plural } from "./util/units.ts";

export interface Check {
  name: string;
  works: boolean;
  /** What it is for or, if it does not work, why. */
  detail: string;
  /** How to add it, a step to a line. */
  advice?: string[];
}

async function optionalPart(name: string, use: string, load: () => unknown, advice?: string[]): Promise<Check> {
  try {
    await load();
    return { name, works: true, detail: `for ${use}` };
  } catch (error) {
    return { name, works: false, detail: `needed for ${use}: ${messageOf(error).split("\n")[0]}`, advice };
  }
}

function cudaAdvice(): string[] {
  if (process.platform !== "linux" || process.arch !== "x64")
    return ['ONNX Runtime has a CUDA provider for Node only on Linux x64. Here, use "device: webgpu".'];
  const require = createRequire(import.meta.url);
  const folder = dirname(require.resolve("onnxruntime-node/package.json"));
  const { version } = require("onnxruntime-node/package.json") as { version: string };
  return [
    "It needs an NVIDIA driver, the libraries of CUDA 13 on LD_LIBRARY_PATH, and ONNX Runtime's CUDA provider. To add that:",
    `  pip download --no-deps onnxruntime-gpu==${version}`,
    `  unzip -oj onnxruntime_gpu-*.whl "*/libonnxruntime_providers_*" -d "${join(folder, "bin/napi-v6/linux/x64")}"`,
  ];
}

async function device(provider: Provider, hardware: string[], advice?: () => string[]): Promise<Check> {
  const name = `device ${provider}`;
  const problem = await whyUnusable(provider, "fp32");
  if (problem) return { name, works: false, detail: [...hardware, problem].join("; "), advice: advice?.() };
  const precisions: string[] = [];
  for (const precision of PRECISIONS[provider])
    if (!(await whyUnusable(provider, precision))) precisions.push(precision);
  return { name, works: true, detail: [...hardware, precisions.join(", ")].join("; ") };
}

async function devices(): Promise<Check[]> {
  const gpus = nvidiaGpus().map(({ name, freeBytes }) => `${name}, ${formatBytes(freeBytes)} free`);
  return [
    await device("cpu", [`${plural(availableParallelism(), "core")}, ${formatBytes(hostBytes())}`]),
    await device("cuda", gpus.length > 0 ? gpus : ["nvidia-smi lists no GPU"], cudaAdvice),
    await device("webgpu", [], () => ["On Linux it needs libvulkan.so.1, and the GPU's Vulkan driver."]),
  ];
}

export async function doctor(): Promise<Check[]> {
  const runtime = await optionalPart("onnxruntime-node", "steps that run a model", loadOnnxRuntime, [
    "Install corpusmith again with ONNXRUNTIME_NODE_INSTALL=skip in the environment, and without --omit=optional.",
  ]);
  return [
    runtime,
    ...(runtime.works ? await devices() : []),
    await optionalPart("cld", "the language step", cld),
    await optionalPart("node-llama-cpp", "api: local", () => import("node-llama-cpp"), [
      `Install it beside corpusmith: npm install node-llama-cpp@${manifest.peerDependencies["node-llama-cpp"]}`,
    ]),
    { name: "model cache", works: true, detail: hubCacheDir() + (isOffline() ? "; offline" : "") },
  ];
}
