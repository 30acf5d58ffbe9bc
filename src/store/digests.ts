import { statSync } from "node:fs";
import { join } from "node:path";
import { readJsonCache, sha256OfFile, writeJson } from "../util/files.ts";

/** A file written this recently could change again without its timestamps showing it. */
const SETTLE_MS = 20;

/** Changes whenever the file does; undefined when there is no such file. */
export function fileSignature(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}:${stats.ino}`;
}

/** Remembers file checksums, so that an unchanged file is read for one only once. */
export class DigestCache {
  private readonly path: string;
  private readonly entries: Map<string, [signature: string, sha256: string]>;
  private changed = false;

  constructor(workDir: string) {
    this.path = join(workDir, "digests.json");
    this.entries = new Map(Object.entries(readJsonCache<Record<string, [string, string]>>(this.path) ?? {}));
  }

  async of(path: string): Promise<string | undefined> {
    const signature = fileSignature(path);
    if (signature === undefined) return undefined;
    const known = this.entries.get(path);
    if (known?.[0] === signature) return known[1];
    const settled = Date.now() - statSync(path).ctimeMs > SETTLE_MS;
    const sha256 = await sha256OfFile(path);
    if (settled) this.remember(path, sha256, signature);
    return sha256;
  }

  remember(path: string, sha256: string, signature = fileSignature(path)!): void {
    this.entries.set(path, [signature, sha256]);
    this.changed = true;
  }

  save(): void {
    if (!this.changed) return;
    const current = [...this.entries].filter(([path, [signature]]) => fileSignature(path) === signature);
    writeJson(this.path, Object.fromEntries(current));
    this.changed = false;
  }
}
