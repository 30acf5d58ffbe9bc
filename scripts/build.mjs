// Bundles dist/. One file for each entry loads several times faster than hundreds of modules, in every thread.
import { chmodSync, rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { cli: "src/cli/main.ts", index: "src/index.ts", worker: "src/worker.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  // Native code, and libraries that only some steps load.
  external: [
    "@duckdb/node-bindings",
    "@mozilla/readability",
    "aws4fetch",
    "cld",
    "fzstd",
    "jiti",
    "linkedom",
    "mammoth",
    "saxes",
    "tokenizers",
    "undici",
    "unpdf",
    "yauzl",
  ],
  // The CommonJS libraries inside the bundle need a require.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  logLevel: "warning",
});
chmodSync("dist/cli.js", 0o755);
