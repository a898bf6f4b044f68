import { dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE_NAME = "charmed-kubernetes-ts";

const self = fileURLToPath(import.meta.url);
/** `src` with its TypeScript in a checkout, and `lib` with its JavaScript in the npm package. */
const code = dirname(dirname(self));
const root = dirname(code);
const moduleAt = (path: string) => join(code, path + extname(self));

/** Where things are in this project. Only a checkout may write to `cache` and `dist`. */
export const layout = {
  root,
  code,
  bundles: join(root, "bundles"),
  cache: join(root, ".cache"),
  charms: join(code, "charms"),
  dispatch: join(root, "hooks/dispatch"),
  dist: join(root, "dist"),
  launcher: moduleAt("juju/launcher"),
  library: moduleAt("juju/index"),
  mainExport: moduleAt("index"),
  interfacesExport: moduleAt("interfaces/index"),
  partnersExport: moduleAt("partners/index"),
  programExport: moduleAt("machine/program-main"),
  testingExport: moduleAt("testing/index"),
  pinnedNodeScript: join(root, "src/pack/pinned-node.sh"),
  pinnedNodeSums: join(root, "src/pack/pinned-node.sha256"),
} as const;
