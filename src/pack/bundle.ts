import { join, resolve } from "node:path";
import * as esbuild from "esbuild";
import { reasonOf } from "../machine/messages.ts";
import { PackError } from "./errors.ts";
import { layout, PACKAGE_NAME } from "./layout.ts";

export interface Bundle {
  readonly code: string;
  /** The files that have code in the bundle. */
  readonly sources: readonly string[];
}

export interface BundleOptions {
  /** Paths in the bundle's comments are relative to this, so its bytes do not depend on where it was built. */
  readonly projectRoot: string;
  /** Folders that it must not import from. */
  readonly forbidden: readonly string[];
}

/** Whoever imports the package gets the packer's copy, since a second would have an `Unmet` that the first cannot catch. */
const ONE_COPY = {
  [PACKAGE_NAME]: layout.mainExport,
  [`${PACKAGE_NAME}/interfaces`]: layout.interfacesExport,
  [`${PACKAGE_NAME}/partners`]: layout.partnersExport,
  [`${PACKAGE_NAME}/program`]: layout.programExport,
  [`${PACKAGE_NAME}/testing`]: layout.testingExport,
};

/**
 * One CommonJS file, which Node starts faster than a module. It is not minified, so stack traces name real functions,
 * and whatever is reached only through `import()` is evaluated only then.
 */
export async function bundle(entry: string | esbuild.StdinOptions, options: BundleOptions): Promise<Bundle> {
  const { outputFiles, metafile } = await esbuild
    .build({
      ...(typeof entry === "string" ? { entryPoints: [entry] } : { stdin: entry }),
      absWorkingDir: options.projectRoot,
      alias: ONE_COPY,
      bundle: true,
      platform: "node",
      target: "node20",
      format: "cjs",
      // `import()` of a built-in module would start the whole module loader.
      supported: { "dynamic-import": false },
      // The sources are modules, and so were written for strict mode.
      banner: { js: '"use strict";' },
      legalComments: "eof",
      metafile: true,
      write: false,
      logLevel: "silent",
      // These would pass every test of the sources, and then fail on a unit.
      logOverride: { "empty-import-meta": "error", "import-is-undefined": "error" },
    })
    .catch((error: unknown) => {
      throw new PackError(reasonOf(error), { cause: error });
    });
  refuseForbiddenImports(metafile, options);

  const sources = Object.values(metafile.outputs)
    .flatMap((output) => Object.entries(output.inputs))
    .filter(([, input]) => input.bytesInOutput > 0)
    .map(([path]) => resolve(options.projectRoot, path));
  return { code: outputFiles.map((file) => file.text).join(""), sources };
}

function refuseForbiddenImports({ inputs }: esbuild.Metafile, { projectRoot, forbidden }: BundleOptions): void {
  const isForbidden = (path: string) =>
    forbidden.some((folder) => resolve(projectRoot, path).startsWith(join(folder, "/")));
  for (const [importer, { imports }] of Object.entries(inputs)) {
    const offender = imports.find(({ path, external }) => !external && isForbidden(path));
    if (offender && !isForbidden(importer)) {
      throw new PackError(`${importer} imports ${offender.path}, which must not ship in a charm.`);
    }
  }
}
