/** The entry point of a worker thread. */
import { serveShards } from "./engine/threads.ts";
import { registry } from "./steps/registry.ts";

serveShards(registry);
