/** The parts of hf:// and opus:// addresses. */

export interface HubAddress {
  kind: string;
  repository: string;
  revision?: string;
  path?: string;
}

const HUB_ADDRESS =
  /^hf:\/\/(?:(datasets|models)\/)?([^/@]+(?:\/[^/@]+)?)(?:@(refs\/(?:convert|pr)\/[^/]+|[^/]+))?(?:\/(.*))?$/;

/** hf://[datasets/|models/]OWNER/NAME[@REVISION][/PATH] */
export function parseHubAddress(url: string): HubAddress | undefined {
  const [, kind = "datasets", repository, revision, path] = HUB_ADDRESS.exec(url) ?? [];
  return repository ? { kind, repository, revision, path } : undefined;
}

/** opus://CORPUS[@VERSION] */
export function parseOpusAddress(url: string): { corpus: string; version?: string } | undefined {
  const [, corpus, version] = /^opus:\/\/([^@/]+)(?:[@/](.+))?/.exec(url) ?? [];
  return corpus ? { corpus, version } : undefined;
}
