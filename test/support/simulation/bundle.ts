import { readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { build } from "esbuild";

const ROOT = join(import.meta.dirname, "../../..");
const SHORTCUTS = join(import.meta.dirname, "../shortcuts");

/** Functions that are pure and slow, so the simulation remembers their results. */
const PURE = {
  "src/kubernetes/settings/extra.ts": ["parseArguments"],
  "src/machine/json.ts": ["isTooDeep"],
  "src/machine/mapping.ts": ["parseMapping"],
  "src/machine/yaml.ts": ["toYaml"],
  "src/net/address.ts": ["readAddress", "isRoutable", "kindOf"],
  "src/net/cidr.ts": ["readCidr", "firstHost"],
  "src/net/url.ts": ["readHttpsUrl"],
  "src/pki/certificate.ts": ["identify", "subjectOf"],
};

/** Modules whose stand-ins do the same. */
const STAND_INS = [
  [/pki\/issuer\.ts$/, "issuer.ts"],
  [/^yaml$/, "yaml.ts"],
  [/^pino$/, "pino.ts"],
  [/^node:crypto$/, "crypto.ts"],
];

const remembering = (names) => `
  import { cached as remembered } from ${JSON.stringify(join(ROOT, "src/partners/cached.ts"))};
  ${names.map((name) => `${name} = remembered(${name});`).join("\n")}`;

/** The source of a thread that plays histories, with `edits` made to the charms. */
export async function bundle(edits) {
  function setup(bundler) {
    for (const [filter, file] of STAND_INS) {
      bundler.onResolve({ filter }, ({ importer }) =>
        importer.startsWith(SHORTCUTS) ? undefined : { path: join(SHORTCUTS, file) },
      );
    }
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const name = relative(ROOT, path);
      let contents = await readFile(path, "utf8");
      for (const { file, from, to } of edits.filter(({ file }) => file === name)) {
        if (!contents.includes(from)) throw new Error(`${file} no longer holds: ${from}`);
        contents = contents.replace(from, to);
      }
      return { contents: name in PURE ? contents + remembering(PURE[name]) : contents, loader: "ts" };
    });
  }
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, "worker.ts")],
    bundle: true,
    platform: "node",
    write: false,
    logLevel: "silent",
    plugins: [{ name: "simulation", setup }],
  });
  return outputFiles[0].text;
}
