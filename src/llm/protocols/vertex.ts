/** Gemini models on Vertex AI. Batch jobs read and write a Cloud Storage bucket. */
import type { GoogleAuth } from "google-auth-library";
import { fileBody, shownUrl } from "../../remote/http.ts";
import { messageOf, SettingError } from "../../util/errors.ts";
import { Connection, isLoopback } from "../connection.ts";
import type { Model } from "../settings.ts";
import { googleBody, googleReply, googleResult, listAll, stateOf } from "./google.ts";
import type { Protocol } from "./protocol.ts";

function required(value: string | undefined, key: string, variable: string): string {
  if (value) return value;
  throw new SettingError(
    ["model"],
    `Vertex needs a "${key}". Set it in the config, or in the environment variable ${variable}.`,
  );
}

/** The settings with what the environment adds, so that a job can be found again from another shell. */
export function placedOnVertex(model: Model): Model {
  const { GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION, GOOGLE_CLOUD_BUCKET, STORAGE_EMULATOR_HOST } = process.env;
  const {
    project = GOOGLE_CLOUD_PROJECT,
    location = GOOGLE_CLOUD_LOCATION || "global",
    bucket = GOOGLE_CLOUD_BUCKET,
  } = model;
  return {
    ...model,
    project,
    location,
    bucket,
    storage_url: model.storage_url ?? (STORAGE_EMULATOR_HOST || undefined),
  };
}

/** The storage server is sent the same token as Vertex. */
function assertMayHaveToken(storage: string, connection: Connection, { api_key_env }: Model): void {
  if (!URL.canParse(storage)) throw new SettingError(["model"], "STORAGE_EMULATOR_HOST does not hold an address.");
  if (api_key_env || storage === connection.url || connection.isProviders(storage)) return;
  if (!connection.isOfficial && isLoopback(storage)) return;
  throw new SettingError(
    ["model", "storage_url"],
    `Google's credentials are not sent to ${shownUrl(storage)}. To send it a token, name that in "api_key_env".`,
  );
}

export function vertex(model: Model): Protocol {
  const { location } = model;
  let auth: Promise<GoogleAuth> | undefined;
  const connection = new Connection(model, {
    url: `https://${location === "global" ? "" : `${location}-`}aiplatform.googleapis.com`,
    urlVariable: "GOOGLE_VERTEX_BASE_URL",
    keyVariables: ["GOOGLE_OAUTH_ACCESS_TOKEN"],
    version: /\/v1(beta1)?$/,
    headers: (key) => ({ ...(key && { authorization: `Bearer ${key}` }) }),
    async token() {
      auth ??= import("google-auth-library").then(
        ({ GoogleAuth }) => new GoogleAuth({ scopes: "https://www.googleapis.com/auth/cloud-platform" }),
      );
      try {
        return (await (await auth).getAccessToken())!;
      } catch (error) {
        throw new SettingError(
          ["model"],
          `Vertex needs credentials: run "gcloud auth application-default login". ${messageOf(error)}`,
        );
      }
    },
  });
  const parent = (): string =>
    `/v1/projects/${required(model.project, "project", "GOOGLE_CLOUD_PROJECT")}/locations/${location}`;
  const modelName = model.name.includes("/") ? model.name : `publishers/google/models/${model.name}`;
  const storage = (
    model.storage_url ?? (connection.isOfficial ? "https://storage.googleapis.com" : connection.url)
  ).replace(/\/$/, "");
  if (model.mode === "batch") assertMayHaveToken(storage, connection, model);
  const placeOf = (tag: string, name: string): { bucket: string; object: string; uri: string } => {
    const [bucket, ...folder] = required(model.bucket, "bucket", "GOOGLE_CLOUD_BUCKET")
      .replace(/^gs:\/\//, "")
      .split("/");
    const object = [...folder.filter(Boolean), tag, name].join("/");
    return { bucket: bucket!, object, uri: `gs://${bucket}/${object}` };
  };
  const body = googleBody(model);
  return {
    connection,
    chatPath: () => `${modelName.startsWith("projects/") ? "/v1" : parent()}/${modelName}:generateContent`,
    body,
    reply: googleReply,
    batch: {
      maxRequests: 200_000,
      maxBytes: 1e9,
      storage,
      // No id is documented. Each of these two is known to come back.
      line: (id, task) => ({
        custom_id: id,
        request: { ...body(task), labels: { ...(model.extra_body?.labels as object), corpusmith: id } },
      }),
      async upload({ tag }, file) {
        parent();
        const { bucket, object, uri } = placeOf(tag, "requests.jsonl");
        const address = `${storage}/upload/storage/v1/b/${bucket}/o?uploadType=media&name=${encodeURIComponent(object)}`;
        await (
          await connection.send(address, fileBody(file, { "content-type": "application/jsonl" }), storage)
        ).body.dump();
        return uri;
      },
      async create({ tag, upload }) {
        const job = {
          displayName: tag,
          model: modelName,
          inputConfig: { instancesFormat: "jsonl", gcsSource: { uris: [upload] } },
          outputConfig: {
            predictionsFormat: "jsonl",
            gcsDestination: { outputUriPrefix: placeOf(tag, "results").uri },
          },
        };
        return (await connection.post(`${parent()}/batchPredictionJobs`, job, { attempts: 1 })).name;
      },
      async find({ tag }) {
        const address = `${parent()}/batchPredictionJobs?filter=${encodeURIComponent(`display_name="${tag}"`)}`;
        const jobs = await listAll(connection, address, "batchPredictionJobs");
        return jobs.filter(({ displayName }) => displayName === tag).map(({ name }) => name);
      },
      async poll(id, { tag }) {
        const job = await connection.get(`/v1/${id}`);
        const state = stateOf(job.state, job.error);
        if (!state.isOver) return { ...state, results: [] };
        const { bucket, object } = placeOf(tag, "results");
        const objects = `${storage}/storage/v1/b/${bucket}/o`;
        const files = await listAll(connection, `${objects}?prefix=${encodeURIComponent(object)}`, "items", storage);
        const names = files.map(({ name }) => name as string).filter((name) => !name.endsWith("/"));
        return { ...state, results: names.map((name) => `${objects}/${encodeURIComponent(name)}?alt=media`) };
      },
      result: ({ custom_id, request, response, status }) =>
        googleResult(connection, custom_id ?? request?.labels?.corpusmith, response, status),
      cancel: (id) => connection.post(`/v1/${id}:cancel`, {}),
    },
  };
}
