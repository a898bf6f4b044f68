import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** Where things are in this project. */
export const layout = {
  root,
  cache: join(root, ".cache"),
  charms: join(root, "src/charms"),
  dispatch: join(root, "hooks/dispatch"),
  dist: join(root, "dist"),
  library: join(root, "src/juju/index.ts"),
  pinnedNodeScript: join(root, "src/pack/pinned-node.sh"),
  pinnedNodeSums: join(root, "src/pack/pinned-node.sha256"),
} as const;
