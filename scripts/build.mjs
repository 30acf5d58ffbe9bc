// Bundles dist/. One file for each entry loads several times faster than hundreds of modules, in every thread.
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const { dependencies, optionalDependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const BUNDLED = [
  "@duckdb/node-api",
  "@huggingface/jinja",
  "commander",
  "entities",
  "lossless-json",
  "picomatch",
  "smol-toml",
  "tinyglobby",
  "yaml",
  "zod",
];

// zod's messages in other languages would be a sixth of what every command and thread has to parse.
const englishZod = {
  name: "english-zod",
  setup: ({ onLoad }) =>
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: 'export { default as en } from "./en.js";' })),
};

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: { cli: "src/cli/main.ts", index: "src/index.ts", worker: "src/worker.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node26",
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "linked",
  // All else is native code, or a library that only some steps load.
  external: Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }).filter(
    (name) => !BUNDLED.includes(name),
  ),
  // The CommonJS libraries inside the bundle need a require.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  plugins: [englishZod],
  logLevel: "warning",
});
await build({
  entryPoints: ["main.tsx", "style.css", "index.html"].map((name) => `src/viewer/page/${name}`),
  outdir: "dist/viewer",
  loader: { ".html": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  // Older browsers lack light-dark(), which is rewritten for them.
  target: ["chrome111", "firefox119", "safari16.4"],
  logLevel: "warning",
});
chmodSync("dist/cli.js", 0o755);
