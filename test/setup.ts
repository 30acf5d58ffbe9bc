import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";

fc.configureGlobal({ seed: 20, numRuns: 200 });

// No test may reach a real service, or use the credentials of whoever runs it.
const NOWHERE = "http://127.0.0.1:9";
Object.assign(process.env, {
  HF_ENDPOINT: NOWHERE,
  OPUS_API_URL: NOWHERE,
  AWS_ENDPOINT_URL_S3: NOWHERE,
  HF_TOKEN: "",
  HF_TOKEN_PATH: join(tmpdir(), "corpusmith-has-no-token"),
  AWS_ACCESS_KEY_ID: "dummy-key",
  AWS_SECRET_ACCESS_KEY: "dummy-secret",
  AWS_SESSION_TOKEN: "",
  AWS_REGION: "us-east-1",
  OPENAI_BASE_URL: NOWHERE,
  ANTHROPIC_BASE_URL: NOWHERE,
  GOOGLE_GEMINI_BASE_URL: NOWHERE,
  GOOGLE_VERTEX_BASE_URL: NOWHERE,
  STORAGE_EMULATOR_HOST: "",
  OPENAI_API_KEY: "dummy-secret-key",
  ANTHROPIC_API_KEY: "dummy-secret-key",
  GEMINI_API_KEY: "dummy-secret-key",
  GOOGLE_OAUTH_ACCESS_TOKEN: "dummy-secret-key",
});
