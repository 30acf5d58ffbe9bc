/** Puts files in a dataset repository on the Hugging Face Hub, as one commit. */
import { pathToFileURL } from "node:url";
import { messageOf, UserError } from "../util/errors.ts";
import { hubEndpoint, hubToken } from "./hub.ts";

export function assertCanUpload(): void {
  if (!hubToken()) throw new UserError('Uploading needs a token that may write. Set HF_TOKEN, or run "hf auth login".');
}

/** `files` maps each path in the repository to one on disk. Returns the commit's address. */
export async function uploadDataset(
  name: string,
  files: Map<string, string>,
  isPrivate: boolean,
): Promise<string | undefined> {
  const { createRepo, HubApiError, uploadFiles } = await import("@huggingface/hub");
  const target = { repo: { type: "dataset" as const, name }, hubUrl: hubEndpoint(), accessToken: hubToken()! };
  try {
    await createRepo({ ...target, private: isPrivate }).catch((error: unknown) => {
      if (!(error instanceof HubApiError && error.statusCode === 409)) throw error;
    });
    const contents = [...files].map(([path, local]) => ({ path, content: pathToFileURL(local) }));
    return (
      await uploadFiles({
        ...target,
        files: contents,
        commitTitle: "Upload a release made with corpusmith",
        useXet: false,
      })
    )?.commit.url;
  } catch (error) {
    throw new UserError(`The upload to ${name} failed: ${messageOf(error).replaceAll(target.accessToken, "(token)")}`);
  }
}
