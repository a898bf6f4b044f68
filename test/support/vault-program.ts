import { join } from "node:path";
import { execa } from "execa";
import { cached } from "../../lab/src/supplies/cache.ts";

const VERSION = "1.21.4";

/** The path of a real Vault: the one that `LAB_VAULT` names, or else conda-forge's, kept in the lab's cache. */
export async function vaultProgram() {
  if (process.env.LAB_VAULT) return process.env.LAB_VAULT;
  const entry = await cached({
    name: "vault",
    inputs: VERSION,
    async build(out, scratch) {
      const prefix = join(scratch, "conda");
      const where = ["--root-prefix", join(scratch, "mamba"), "--prefix", prefix];
      const what = ["--override-channels", "--channel", "conda-forge", "--no-deps", `vault=${VERSION}`];
      const env = { CONDA_PKGS_DIRS: join(scratch, "packages") };
      await execa("micromamba", ["create", "--yes", ...where, ...what], { env }).catch((cause) => {
        throw new Error("Cannot install Vault. Install micromamba, or set LAB_VAULT to a vault program.", { cause });
      });
      await execa("mv", [join(prefix, "bin/vault"), out]);
    },
  });
  return join(entry, "vault");
}
