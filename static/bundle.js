// Run by the build: node bundle.js NODE_MODULES OUTPUT_DIRECTORY
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

const [nodeModules, outputDirectory] = process.argv.slice(2);
/** @type {typeof import("esbuild")} */
const esbuild = createRequire(`${nodeModules}/`)("esbuild");

/** @type {import("esbuild").BuildOptions} */
const baseOptions = {
  absWorkingDir: dirname(fileURLToPath(import.meta.url)),
  nodePaths: [nodeModules],
  bundle: true,
  minify: true,
  format: "esm",
  loader: { ".woff2": "file", ".svg": "copy" },
  logLevel: "warning",
};

const [site] = await Promise.all([
  esbuild.build({
    ...baseOptions,
    entryPoints: ["main.js", "styles/site.css", "icon.svg"],
    entryNames: "[name]",
    outdir: `${outputDirectory}/assets`,
    splitting: true,
    metafile: true,
  }),
  // Not split into chunks: each level of imports would delay Python's downloads by a round trip.
  esbuild.build({
    ...baseOptions,
    entryPoints: ["runtime/worker.js", "runtime/python.js"],
    outdir: `${outputDirectory}/assets`,
  }),
  esbuild.build({
    ...baseOptions,
    entryPoints: ["early.js"],
    outdir: `${outputDirectory}/assets`,
    format: "iife",
  }),
  esbuild.build({
    ...baseOptions,
    entryPoints: ["runtime/service-worker.js"],
    outdir: outputDirectory,
    format: "iife",
  }),
  esbuild.build({
    ...baseOptions,
    entryPoints: ["prerender.js"],
    outfile: `${outputDirectory}/prerender.mjs`,
    platform: "node",
    minify: false,
  }),
]);

// The credits page lists the packages in the bundle.
const bundledPackages = Object.values(site.metafile.outputs)
  .flatMap(({ inputs }) => Object.keys(inputs))
  .flatMap((path) => path.match(/node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? []);
await writeFile(`${outputDirectory}/packages.json`, JSON.stringify([...new Set(bundledPackages)].sort()));
