import { openDevice } from "../src/nn/runtime/device.ts";

/** Each provider, with its device where it works here. Tests on the others are skipped. */
export const DEVICES = await Promise.all(
  ["cpu", "webgpu", "cuda"].map(async (name) => {
    const opening = openDevice(name, "fp32", { threads: 2 });
    const isRequired = name === "cpu" || process.env.CORPUSMITH_TEST_DEVICES?.includes(name);
    return { name, device: await (isRequired ? opening : opening.catch(() => undefined)) };
  }),
);
