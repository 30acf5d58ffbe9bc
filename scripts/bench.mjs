// Runs a benchmark, compiled as the product is: npm run bench -- NAME DATA
import { spawnSync } from "node:child_process";
import { build } from "esbuild";

const [name, ...operands] = process.argv.slice(2);
const outfile = `bench/.compiled-${name}.mjs`;
await build({
  entryPoints: [`bench/${name}.ts`],
  outfile,
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
});
process.exitCode = spawnSync(process.execPath, [outfile, ...operands], { stdio: "inherit" }).status ?? 1;
