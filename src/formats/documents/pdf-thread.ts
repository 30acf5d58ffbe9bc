/**
 * Runs pdf.js on a thread of its own. It puts no limit on what it unpacks and swallows most errors, so the only sure way
 * to stop it is to end its thread.
 */
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { errorCode, UserError } from "../../util/errors.ts";

/** All the buffers of one PDF together. Each stream is unpacked anew for every page that uses it. */
const MAX_EXPANSION = 500;
const MAX_HEAP_MB = 1024;
/** Forms that each draw the next many times take for ever, in little memory. This is far above what a real file takes. */
const MAX_SECONDS = { any: 30, perMegabyte: 60 };

/** A run of text, where it is drawn. */
export interface PdfItem {
  str?: string;
  hasEOL?: boolean;
  transform?: number[];
  width?: number;
  height?: number;
}

interface Request {
  bytes: Uint8Array;
  /** In bytes: of one buffer, and of all. */
  limits: { each: number; all: number };
}

type Reply = { pages: PdfItem[][] } | { error: { name: string; message: string } } | { isPast: "each" | "all" };

/** The body of the thread. It is sent there as text, so it can use nothing else of this file. */
function serve(load: NodeJS.Require): void {
  const { parentPort, workerData } = load("node:worker_threads") as typeof import("node:worker_threads");
  const { getDocumentProxy } = load(workerData) as typeof import("unpdf");
  const reply = (message: Reply): void => parentPort!.postMessage(message);
  let room: Request["limits"] = { each: 0, all: 0 };

  const spend = (bytes: number, bufferSize = bytes): void => {
    room.all -= bytes;
    if (bufferSize <= room.each && room.all >= 0) return;
    reply({ isPast: room.all < 0 ? "all" : "each" });
    process.exit();
  };

  // Whatever its filters and encryption, a stream is unpacked by DecompressionStream or into these arrays.
  globalThis.DecompressionStream = class extends DecompressionStream {
    constructor(...format: ConstructorParameters<typeof DecompressionStream>) {
      super(...format);
      let size = 0;
      const counter = new TransformStream<Uint8Array, Uint8Array>({
        transform(chunk, output): void {
          size += chunk.length;
          spend(chunk.length, size);
          output.enqueue(chunk);
        },
      });
      Object.defineProperty(this, "readable", { value: this.readable.pipeThrough(counter) });
    }
  };
  for (const name of ["Uint8Array", "Int8Array"] as const) {
    const counted: object = new Proxy(globalThis[name], {
      construct(type, args, subclass): object {
        if (typeof args[0] === "number") spend(args[0]);
        return Reflect.construct(type, args, subclass === counted ? type : subclass);
      },
    });
    Reflect.set(globalThis, name, counted);
  }

  parentPort!.on("message", async ({ bytes, limits }: Request) => {
    room = limits;
    try {
      const pdf = await getDocumentProxy(bytes, { verbosity: 0 });
      const pages: PdfItem[][] = [];
      for (let number = 1; number <= pdf.numPages; number++) {
        const page = await pdf.getPage(number);
        pages.push((await page.getTextContent()).items as PdfItem[]);
        page.cleanup();
      }
      await pdf.loadingTask.destroy();
      reply({ pages });
    } catch (error) {
      reply({ error: { name: (error as Error).name, message: (error as Error).message } });
    }
  });
}

/** Threads are kept, since pdf.js takes longer to load than most files do to read. */
const idle: Worker[] = [];

function startThread(): Worker {
  const thread = new Worker(`(${serve})(require)`, {
    eval: true,
    // Or `--input-type=module` would be inherited, and leave it no require.
    execArgv: [],
    workerData: createRequire(import.meta.url).resolve("unpdf"),
    resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
  });
  // A failure while it waits for work only retires it.
  return thread.on("error", () => {}).on("exit", () => idle.includes(thread) && idle.splice(idle.indexOf(thread), 1));
}

/** The items of each page, in the order in which they are drawn. */
export async function pdfItems(bytes: Uint8Array, maxBytes: number): Promise<PdfItem[][]> {
  const thread = idle.pop() ?? startThread();
  const limits = { each: maxBytes, all: Math.max(2 * maxBytes, MAX_EXPANSION * bytes.length) };
  const copy = new Uint8Array(bytes);
  thread.ref();
  thread.postMessage({ bytes: copy, limits } satisfies Request, [copy.buffer]);
  const seconds = Math.round(MAX_SECONDS.any + (MAX_SECONDS.perMegabyte * bytes.length) / 1e6);
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * seconds);
  const [reply] = (await once(thread, "message", { signal: late.signal })
    .finally(() => clearTimeout(timer))
    .catch(async (error: unknown) => {
      await thread.terminate();
      if (late.signal.aborted)
        throw new UserError(`Its text takes longer than the limit of ${seconds} seconds for its size.`);
      if (errorCode(error) !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
      throw new UserError(`Its text takes more memory than the limit of ${MAX_HEAP_MB} MB.`);
    })) as [Reply];
  if ("isPast" in reply) {
    throw new UserError(
      reply.isPast === "each"
        ? `A stream in it needs more than the limit of ${maxBytes / 1e6} MB to unpack.`
        : `It unpacks to over ${MAX_EXPANSION} times its size, which is past the limit.`,
    );
  }
  thread.unref();
  idle.push(thread);
  if ("error" in reply) throw Object.assign(new Error(), reply.error);
  return reply.pages;
}
