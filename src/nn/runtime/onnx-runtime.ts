/** The one place that loads ONNX Runtime. */
import { createRequire } from "node:module";
import { isMainThread } from "node:worker_threads";
import { messageOf, UserError } from "../../util/errors.ts";

export type OnnxRuntime = typeof import("onnxruntime-common");

export async function loadOnnxRuntime(): Promise<OnnxRuntime> {
  // Without this variable, it writes a device id and sends usage data. A worker only has a copy of the environment.
  if (!isMainThread && process.env.ORT_DISABLE_TELEMETRY !== "1")
    throw new UserError("To run a model from a worker thread, start the process with ORT_DISABLE_TELEMETRY=1.");
  process.env.ORT_DISABLE_TELEMETRY = "1";
  try {
    const runtime = createRequire(import.meta.url)("onnxruntime-node") as OnnxRuntime;
    // Its failures reach us as exceptions, which we explain.
    runtime.env.logLevel = "fatal";
    return runtime;
  } catch (error) {
    throw new UserError(
      `ONNX Runtime cannot be loaded, so no model can run: ${messageOf(error).split("\n")[0]}. "corpusmith doctor" says how to add it.`,
    );
  }
}
