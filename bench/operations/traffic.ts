import { randomUUID } from "node:crypto";
import { execa } from "execa";
import { findLab } from "../../lab/src/machines/index.ts";
import { CONTROL_PLANE } from "../../lab/src/names.ts";
import { layout } from "../../src/pack/layout.ts";
import { kubectl, runAction } from "../lab.ts";
import type { Tally, Target } from "./client.ts";

export interface Traffic {
  /** Has the client trust these roots from now on. */
  trust(ca: string): void;
  stop(): Promise<Tally>;
}

/** Starts the client on a new ConfigMap, with what `get-kubeconfig` gives an operator. */
export async function startTraffic(): Promise<Traffic> {
  const lab = findLab();
  if (!lab) throw new Error("There is no lab.");
  const { kubeconfig = "" } = await runAction([`${CONTROL_PLANE}/leader`], "get-kubeconfig");
  const { clusters, users } = JSON.parse(kubeconfig);
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  const [file, ...args] = lab.onNetwork([process.execPath, "--import=tsx", "bench/operations/client.ts"]);

  const name = `traffic-${randomUUID()}`;
  await kubectl("create", "configmap", name);
  const child = execa(file, args, { cwd: layout.root, stderr: "inherit" });
  const trust = (ca: string) => {
    const target: Target = {
      url: `${server}/api/v1/namespaces/default/configmaps/${name}`,
      podsUrl: `${server}/api/v1/namespaces/default/pods?labelSelector=app%3Dguarded`,
      token: users[0].user.token,
      ca,
    };
    child.stdin.write(`${JSON.stringify(target)}\n`);
  };
  trust(atob(ca));
  await kubectl("wait", `configmap/${name}`, "--for=jsonpath={.data}", "--timeout=60s");
  return {
    trust,
    async stop() {
      child.stdin.end();
      return JSON.parse((await child).stdout);
    },
  };
}
