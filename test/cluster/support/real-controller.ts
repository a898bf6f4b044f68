/** A model on a real Juju controller, driven by the `juju` and `kubectl` on PATH. No controller has run this yet. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";

export class RealModel {
  #folder: string | undefined;

  constructor(private readonly name: string) {}

  async juju(args: string[]) {
    return (await execa("juju", args, { env: { JUJU_MODEL: this.name }, stdin: "ignore" })).stdout;
  }

  async kubectl(args: string[], input = "") {
    // The caller's own kubeconfig may name any cluster.
    if (!this.#folder) throw new Error("kubectl has no kubeconfig for the model: call useCluster() first");
    return (await execa("kubectl", args, { env: { KUBECONFIG: join(this.#folder, "config") }, input })).stdout;
  }

  async signIn(kubeconfig: string) {
    this.#folder = await mkdtemp(join(tmpdir(), "kubeconfig-"));
    await writeFile(join(this.#folder, "config"), kubeconfig, { mode: 0o600 });
  }

  async signOut() {
    if (this.#folder) await rm(this.#folder, { recursive: true });
    this.#folder = undefined;
  }
}
