/** Who may sign in, who may do what, and what is recorded. */
import { active, badOption, blocked } from "../../../juju/index.ts";
import { configFile } from "../../../kubernetes/component.ts";
import { CDK, TLS } from "../../../kubernetes/paths.ts";
import { type Arguments, type Flags, valueIn } from "../../../kubernetes/settings/extra.ts";
import { readNamedFile } from "../../../kubernetes/settings/files.ts";
import { refuseOverride } from "../../../kubernetes/settings/limits.ts";
import { type FileSpec, PRIVATE, PUBLIC } from "../../../machine/files.ts";
import { type Mapping, parseMapping } from "../../../machine/mapping.ts";
import { plainText } from "../../../machine/text.ts";
import { clientAuthority } from "../cluster/client-authority.ts";
import type { ControlPlane } from "../declarations.ts";
import { AUDIT_HOME, WEBHOOK_HOME } from "../paths.ts";

const ARGS = "api-extra-args";
const CLIENT_ROOTS = `${CDK}/client-ca.crt`;

/** By flag. They can hold credentials. */
export const DOCUMENTS = {
  "audit-policy-file": `${AUDIT_HOME}/audit-policy.yaml`,
  "audit-webhook-config-file": `${AUDIT_HOME}/audit-webhook-config.yaml`,
  "authorization-webhook-config-file": `${WEBHOOK_HOME}/authz-webhook-conf.yaml`,
  "authentication-config": `${CDK}/authentication-config.yaml`,
  "authorization-config": `${CDK}/authorization-config.yaml`,
  "admission-control-config-file": `${CDK}/admission-config.yaml`,
};

/** `extraArgs` are the operator's flags, less any that this has taken in. */
export async function accessSettings(context: ControlPlane) {
  const { options, report } = context;
  const extraArgs = options[ARGS];
  if (options["audit-webhook-config"] && !options["audit-policy"])
    report(active("Ready. Option audit-webhook-config is unused while audit-policy is empty"));

  const authentication = structured(context, "authentication-config", "authentication-config");
  const isOidc = ([flag]: Arguments[number]) => flag.startsWith("oidc-");
  if (authentication?.jwt) refuseBeside(extraArgs.find(isOidc), "authentication-config");
  if (authentication?.anonymous)
    refuseBeside(
      extraArgs.find(([flag]) => flag === "anonymous-auth"),
      "the anonymous key of authentication-config",
    );
  const modes = structured(context, "authorization-config", "authorization-config")
    ? refuseModes(context)
    : chooseAuthorizers(context);
  structured(context, "admission-config", "admission-control-config-file");

  const contents: Record<keyof typeof DOCUMENTS, string | Mapping | undefined> = {
    "audit-policy-file": options["audit-policy"],
    "audit-webhook-config-file": options["audit-webhook-config"],
    "authorization-webhook-config-file": modes?.includes("Webhook")
      ? options["authorization-webhook-config-file"]
      : undefined,
    "authentication-config": options["authentication-config"],
    "authorization-config": options["authorization-config"],
    "admission-control-config-file": options["admission-config"],
  };
  const documents = Object.entries(DOCUMENTS).flatMap(([flag, path]) => {
    const content = contents[flag as keyof typeof DOCUMENTS];
    if (!content) return [];
    return { flag, file: typeof content === "string" ? { path, content, mode: PRIVATE } : configFile(path, content) };
  });
  const flags: Flags = {
    ...Object.fromEntries(documents.map(({ flag, file }) => [flag, file.path])),
    "anonymous-auth": authentication?.anonymous ? undefined : false,
    "client-ca-file": CLIENT_ROOTS,
    "authorization-mode": modes,
    "audit-log-path": `${AUDIT_HOME}/audit.log`,
    "audit-log-maxage": 30,
    "audit-log-maxbackup": 10,
    "audit-log-maxsize": 100,
  };
  return {
    flags,
    files: [...documents.map(({ file }) => file), await clientRoots(context)],
    extraArgs: extraArgs.filter(([flag]) => flag !== "client-ca-file"),
  };
}

/** From its option, or from the file that the operator's flag names. One that cannot be read is left to the API server. */
function structured(
  context: ControlPlane,
  option: `${"authentication" | "authorization" | "admission"}-config`,
  flag: string,
) {
  const [own, path] = [context.options[option], valueIn(context.options[ARGS], flag)];
  if (!path) return own;
  if (own) refuseBeside([flag, path], `option ${option}`);
  try {
    return parseMapping(readNamedFile(context, path) ?? "", "");
  } catch {
    return {};
  }
}

function refuseBeside(argument: Arguments[number] | undefined, rival: string): void {
  if (argument) refuseOverride(ARGS, argument[0], `Kubernetes takes either that or ${rival}`);
}

function refuseModes(context: ControlPlane): undefined {
  const { options } = context;
  refuseBeside(
    options[ARGS].find(([flag]) => /^authorization-(mode|webhook-)/.test(flag)),
    "authorization-config",
  );
  const isUsual = options["authorization-mode"].join() === "Node,RBAC";
  const rival = isUsual
    ? options["authorization-webhook-config-file"] && "authorization-webhook-config-file"
    : "authorization-mode";
  if (rival) throw badOption(context, `Option ${rival} cannot stand beside authorization-config`, { [rival]: null });
}

function chooseAuthorizers(context: ControlPlane): readonly string[] {
  const { options, report } = context;
  const [modes, webhook] = [options["authorization-mode"], options["authorization-webhook-config-file"]];
  if (!modes.includes("Webhook")) {
    if (webhook) report(active("Ready. Option authorization-webhook-config-file is unused without the Webhook mode"));
    return modes;
  }
  if (webhook || valueIn(options[ARGS], "authorization-webhook-config-file")) return modes;
  const cause = "Option authorization-mode has Webhook: set authorization-webhook-config-file too";
  const problem = badOption(context, cause, { "authorization-mode": null });
  // With no authorizer left, the API server would fall back on allowing everything.
  if (modes.length === 1) throw problem;
  report(problem);
  return modes.filter((mode) => mode !== "Webhook");
}

/** The operator's roots are added, since the units ask each other's servers with certificates of the cluster's CA. */
async function clientRoots(context: ControlPlane): Promise<FileSpec> {
  const { host, options, need } = context;
  const path = valueIn(options[ARGS], "client-ca-file");
  const added = path ? readNamedFile(context, path) : "";
  if (added === undefined)
    throw blocked(`Option ${ARGS} names ${path}, which does not exist`, { code: "invalid-option" });
  const roots = [host.files.read(TLS.ca) ?? "", (await need(clientAuthority)).cert, plainText(added)];
  return { path: CLIENT_ROOTS, content: roots.map((pem) => pem.replace(/(?<=.)\n*$/, "\n")).join(""), mode: PUBLIC };
}
