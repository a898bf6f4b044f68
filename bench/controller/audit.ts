/** API requests are counted by the API server itself, in its audit log, so it does not matter what makes them. */
import * as v from "valibot";
import type { Machine } from "../../lab/src/machines/index.ts";

const FOLDER = "/var/snap/kube-apiserver/common";
const LOG = `${FOLDER}/bench-audit.log`;
const POLICY_FILE = `${FOLDER}/bench-audit.json`;

const POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "None", verbs: ["watch"] },
    { level: "None", users: ["system:apiserver"] },
    { level: "None", userGroups: ["system:serviceaccounts"] },
    { level: "Metadata" },
  ],
};

/** The snap's launcher sources this. The flags go last, so they win, and the charm never sees them. */
const ENVIRONMENT = `exec() { builtin exec "$@" --audit-policy-file=${POLICY_FILE} --audit-log-path=${LOG}; }`;

const DAEMONS = /^(kubelet|kube-(apiserver|controller-manager|scheduler|proxy))\//;

const Event = v.object({
  verb: v.string(),
  requestURI: v.string(),
  userAgent: v.optional(v.string(), ""),
  requestReceivedTimestamp: v.string(),
});

export interface ApiRequest {
  /** As `Date.now()` counts. */
  readonly at: number;
  readonly line: string;
}

/** Leaves out what Kubernetes' own daemons ask, and a line that was caught half written. */
export function parseAuditLog(log: string): ApiRequest[] {
  return log.split("\n").flatMap((line) => {
    const event = v.safeParse(v.pipe(v.string(), v.parseJson(), Event), line.replace(/^\0+/, ""));
    if (!event.success || DAEMONS.test(event.output.userAgent)) return [];
    const { verb, requestURI, requestReceivedTimestamp } = event.output;
    return { at: Date.parse(requestReceivedTimestamp), line: `${verb} ${requestURI}` };
  });
}

/** Takes effect when the machine's API server next starts. */
export async function enableAudit(machine: Machine): Promise<void> {
  const script = `mkdir -p ${FOLDER} && echo "$1" >${POLICY_FILE} && echo "$2" >${FOLDER}/environment`;
  await machine.run(["sh", "-c", script, "sh", JSON.stringify(POLICY), ENVIRONMENT]);
}

export async function clearAudit(machine: Machine): Promise<void> {
  await machine.run(["truncate", "--no-create", "--size=0", LOG]);
}

export async function readAudit(machine: Machine): Promise<ApiRequest[]> {
  return parseAuditLog((await machine.readFile(LOG)).toString());
}
