/** What the API server is told about who may do what, and what it records. */
import { active, blocked } from "../../../juju/index.ts";
import { argsFileOf } from "../../../kubernetes/component.ts";
import type { Flags } from "../../../kubernetes/extra-settings.ts";
import { ensureAbsent, type FileSpec, PRIVATE } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { AUDIT_HOME, WEBHOOK_HOME } from "../paths.ts";

export interface AccessSettings {
  readonly flags: Flags;
  readonly files: readonly FileSpec[];
}

const AUDIT_POLICY = `${AUDIT_HOME}/audit-policy.yaml`;
const AUDIT_WEBHOOK = `${AUDIT_HOME}/audit-webhook-config.yaml`;
const AUTHORIZER = `${WEBHOOK_HOME}/authz-webhook-conf.yaml`;

export function accessSettings(context: ControlPlane): AccessSettings {
  const { options, report } = context;
  const modes = chooseAuthorizers(context);
  if (options["audit-webhook-config"] && !options["audit-policy"])
    report(active("Ready. Option audit-webhook-config is unused while audit-policy is empty"));

  const documents = [
    ["audit-policy-file", AUDIT_POLICY, options["audit-policy"]],
    ["audit-webhook-config-file", AUDIT_WEBHOOK, options["audit-webhook-config"]],
    [
      "authorization-webhook-config-file",
      AUTHORIZER,
      modes.includes("Webhook") ? options["authorization-webhook-config-file"] : undefined,
    ],
  ] as const;
  return {
    files: documents.flatMap(([, path, content]) => (content ? [{ path, content, mode: PRIVATE }] : [])),
    flags: {
      ...Object.fromEntries(documents.map(([flag, path, content]) => [flag, content && path])),
      "authorization-mode": modes,
      "audit-log-path": `${AUDIT_HOME}/audit.log`,
      "audit-log-maxage": 30,
      "audit-log-maxbackup": 10,
      "audit-log-maxsize": 100,
    },
  };
}

/** Only once the server runs without them, since it may have to go back. They can hold credentials. */
export function removeUnusedDocuments({ host }: ControlPlane): void {
  const args = host.files.read(argsFileOf("kube-apiserver")) ?? "";
  for (const path of [AUDIT_POLICY, AUDIT_WEBHOOK, AUTHORIZER])
    if (!args.includes(path)) ensureAbsent(host.files, path);
}

function chooseAuthorizers({ options, report }: ControlPlane): readonly string[] {
  const [modes, webhook] = [options["authorization-mode"], options["authorization-webhook-config-file"]];
  if (!modes.includes("Webhook")) {
    if (webhook) report(active("Ready. Option authorization-webhook-config-file is unused without the Webhook mode"));
    return modes;
  }
  if (webhook) return modes;
  const problem = blocked("Option authorization-mode has Webhook: set authorization-webhook-config-file too");
  // With no authorizer left, the API server would fall back on allowing everything.
  if (modes.length === 1) throw problem;
  report(problem);
  return modes.filter((mode) => mode !== "Webhook");
}
