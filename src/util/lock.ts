/**
 * One writer at a time. Each contender leaves a claim of its own, then looks for other live claims, so a dead
 * holder's claim can be removed without a race. It needs no file locks, which network file systems often lack.
 */
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, utimes, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, UserError } from "./errors.ts";

const HEARTBEAT_MS = 10_000;
const SILENCE_MS = 120_000;
const ATTEMPTS = 4;

class LockedError extends UserError {}

export interface Lock {
  /** Throws if another run took this one for dead. */
  assertHeld(): void;
  release(): void;
}

export interface Holder {
  pid: number;
  host: string;
}

/** Names one life of a process: a pid can be reused, and a killed process lingers until it is reaped. */
function lifeOf(pid: number): string | undefined {
  try {
    if (process.platform !== "linux") return process.kill(pid, 0) && "alive";
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "latin1")
      .replace(/^.*\) /s, "")
      .split(" ");
    return state === "Z" ? undefined : fields[18];
  } catch (error) {
    return errorCode(error) === "EPERM" ? "alive" : undefined;
  }
}

function liveHolder(folder: string, claim: string): Holder | undefined {
  const [host, pid, life] = claim.split("+").map(decodeURIComponent) as [string, string, string?];
  const touched = statSync(join(folder, claim), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const beating = Date.now() - touched < SILENCE_MS;
  const alive = host === hostname() ? lifeOf(Number(pid)) === life && (life !== "alive" || beating) : beating;
  return alive && life ? { pid: Number(pid), host } : undefined;
}

export function lockHolder(workDir: string): Holder | undefined {
  const folder = join(workDir, "lock");
  return (existsSync(folder) ? readdirSync(folder) : []).map((claim) => liveHolder(folder, claim)).find(Boolean);
}

export async function acquireLock(workDir: string): Promise<Lock> {
  const folder = join(workDir, "lock");
  mkdirSync(folder, { recursive: true });
  const own = [encodeURIComponent(hostname()), process.pid, lifeOf(process.pid), randomUUID()].join("+");
  const path = join(folder, own);
  for (let attempt = 1; ; attempt++) {
    writeFileSync(path, "");
    let rival: Holder | undefined;
    for (const claim of readdirSync(folder).filter((name) => name !== own)) {
      const holder = liveHolder(folder, claim);
      if (!holder) rmSync(join(folder, claim), { force: true });
      rival ??= holder;
    }
    if (!rival) break;
    rmSync(path);
    if (attempt === ATTEMPTS) {
      throw new LockedError(
        `Another run (process ${rival.pid} on ${rival.host}) holds the lock on ${workDir}. Wait for it to end, or stop it.`,
      );
    }
    // Two runs that start together both step back; the jitter lets one through.
    await sleep(Math.random() * 60);
  }
  const heartbeat = setInterval(() => utimes(path, new Date(), new Date(), () => {}), HEARTBEAT_MS).unref();
  return {
    assertHeld(): void {
      if (!existsSync(path)) throw new UserError(`This run lost its lock on ${workDir}. Run it again to resume.`);
    },
    release(): void {
      clearInterval(heartbeat);
      rmSync(path, { force: true });
    },
  };
}

export async function waitForLock(folder: string): Promise<Lock> {
  for (;;) {
    try {
      return await acquireLock(folder);
    } catch (error) {
      if (!(error instanceof LockedError)) throw error;
      await sleep(100 + Math.random() * 400);
    }
  }
}

/** Holds a lock for as long as `work` takes, waiting for it if need be. */
export async function whileLocked<T>(folder: string, work: () => T | Promise<T>): Promise<T> {
  const lock = await waitForLock(folder);
  try {
    return await work();
  } finally {
    lock.release();
  }
}
