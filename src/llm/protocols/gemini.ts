/** The Gemini API. */
import { statSync } from "node:fs";
import { fileBody, jsonOf } from "../../remote/http.ts";
import { Connection } from "../connection.ts";
import type { Model } from "../settings.ts";
import { googleBody, googleReply, googleResult, listAll, stateOf } from "./google.ts";
import type { Protocol, Wire } from "./protocol.ts";

export function gemini(model: Model): Protocol {
  const connection = new Connection(model, {
    url: "https://generativelanguage.googleapis.com",
    urlVariable: "GOOGLE_GEMINI_BASE_URL",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    version: /\/v1(beta)?$/,
    headers: (key) => ({ ...(key && { "x-goog-api-key": key }) }),
  });
  const modelPath = `/v1beta/${model.name.includes("/") ? "" : "models/"}${model.name}`;
  const body = googleBody(model);
  return {
    connection,
    chatPath: () => `${modelPath}:generateContent`,
    body,
    reply: googleReply,
    batch: {
      // There is no such limit, but a job that expires loses all its rows.
      maxRequests: 50_000,
      maxBytes: 2e9,
      line: (id, task) => ({ key: id, request: body(task) }),
      async upload({ tag }, file) {
        const started = await connection.send("/upload/v1beta/files", {
          method: "POST",
          headers: {
            "content-type": "application/json",
            "x-goog-upload-protocol": "resumable",
            "x-goog-upload-command": "start",
            "x-goog-upload-header-content-length": `${statSync(file).size}`,
            "x-goog-upload-header-content-type": "application/json",
          },
          body: () => JSON.stringify({ file: { displayName: tag } }),
        });
        await started.body.dump();
        const bytes = fileBody(file, { "x-goog-upload-command": "upload, finalize", "x-goog-upload-offset": "0" });
        return (await jsonOf<Wire>(await connection.send(started.header("x-goog-upload-url") ?? "/", bytes))).file.name;
      },
      async create({ tag, upload }) {
        const batch = { displayName: tag, inputConfig: { fileName: upload } };
        return (await connection.post(`${modelPath}:batchGenerateContent`, { batch }, { attempts: 1 })).name;
      },
      async find({ tag }) {
        const jobs = await listAll(connection, "/v1beta/batches?pageSize=100", "operations");
        return jobs.filter(({ metadata }) => metadata?.displayName === tag).map(({ name }) => name);
      },
      async poll(id) {
        const { metadata, response, error } = await connection.get(`/v1beta/${id}`);
        const file = metadata?.output?.responsesFile ?? response?.responsesFile;
        return { ...stateOf(metadata?.state, error), results: file ? [`/v1beta/${file}:download?alt=media`] : [] };
      },
      result: ({ key, response, error, status }) => googleResult(connection, key, response, error ?? status),
      cancel: (id) => connection.post(`/v1beta/${id}:cancel`, {}),
    },
  };
}
