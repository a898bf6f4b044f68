import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { controller } from "../client/controller.ts";
import { findLab, type Lab, STATE_DIR } from "../machines/index.ts";
import { CONTROL_PLANE } from "../names.ts";
import { SYSTEM_PATH } from "../supplies/tools.ts";

/** The one that operators are told to copy, and root's own for when there is none yet. */
const KUBECONFIGS = ["/home/ubuntu/config", "/root/.kube/config"];

async function adminKubeconfig(lab: Lab): Promise<Buffer> {
  const { applications, units } = await controller.snapshot();
  const names = applications.filter(({ charm }) => charm.metadata.name === CONTROL_PLANE).map(({ id }) => id);
  const running = units.filter(({ application, agent }) => {
    return names.includes(application) && agent.status !== "lost" && agent.status !== "allocating";
  });
  for (const path of KUBECONFIGS) {
    for (const { machine } of running.toSorted((left, right) => Number(left.dying) - Number(right.dying))) {
      const content = lab.machine(machine).readFileSync(path);
      if (content) return content;
    }
  }
  throw new Error(`No running unit of ${CONTROL_PLANE} has a kubeconfig.`);
}

/** Runs kubectl with the host's files and the lab's network, and returns its exit code. */
export async function kubectl(args: readonly string[]): Promise<number> {
  const lab = findLab();
  if (!lab) throw new Error('There is no lab. Start one with "labctl up".');
  const hasOwn = args.some((word) => /^--kubeconfig(=|$)/.test(word));
  const kubeconfig = hasOwn ? "" : await adminKubeconfig(lab);

  const scratch = mkdtempSync(join(STATE_DIR, "kubectl-"));
  try {
    const KUBECONFIG = join(scratch, "config");
    writeFileSync(KUBECONFIG, kubeconfig, { mode: 0o600 });
    const { TERM, EDITOR } = process.env;
    const [file, ...rest] = lab.onNetwork([lab.kubectl, ...args]);
    // Not the caller's environment, whose proxy is out of reach, nor the caller's home, where a cache would be left.
    const env = { PATH: SYSTEM_PATH, HOME: STATE_DIR, KUBECONFIG, TERM, EDITOR };
    return spawnSync(file, rest, { env, stdio: "inherit" }).status ?? 1;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
