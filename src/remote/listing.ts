/** What a remote path names, at one moment. It is stored, so that later runs read the same files without asking. */
import { UserError } from "../util/errors.ts";
import type { Authorize } from "./http.ts";

export interface Checksum {
  /** "git" is the SHA-1 of a Git blob. */
  kind: "sha256" | "md5" | "git";
  hex: string;
}

export interface RemoteFile {
  /** Its path below the place that was listed. The end of it tells the format. */
  name: string;
  url: string;
  size?: number;
  /** An ETag or a date, which changes when the file does. */
  version?: string;
  checksum?: Checksum;
}

export interface Listing {
  files: RemoteFile[];
  /** The files were found in a folder or a repository, not named one by one. */
  isFolder: boolean;
  /** A commit or a release. */
  revision?: string;
  /** As the service states it. */
  license?: string;
  /** What a bucket's requests must be signed for. */
  region?: string;
  notes: string[];
}

export interface Address {
  url: string;
  languages: string[];
  revision?: string;
  config?: string;
  splits?: string[];
  endpoint?: string;
  sha256?: string;
}

/** The service answered, and has no corpus of that name. */
export class NoSuchCorpusError extends UserError {}

export interface Service {
  list(address: Address): Promise<Listing>;
  authorizer?(listing: Pick<Listing, "region">): Authorize;
  /** Says what an error means, where the service has told. */
  explain?(error: unknown): unknown;
}
