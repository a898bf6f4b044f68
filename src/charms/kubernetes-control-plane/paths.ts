import { CDK } from "../../kubernetes/paths.ts";
import { UBUNTU_HOME } from "../../machine/paths.ts";

export const API_PORT = 6443;

export const SIGNING_KEY = `${CDK}/serviceaccount.key`;
/** Only while other keys than that one verify. */
export const VERIFYING_KEYS = `${CDK}/serviceaccount-keys.pem`;
export const CLIENT_SIGNER = { cert: `${CDK}/client-signer.crt`, key: `${CDK}/client-signer.key` };
export const ETCD_TLS = `${CDK}/etcd`;
export const AUDIT_HOME = `${CDK}/audit`;
export const WEBHOOK_HOME = `${CDK}/auth-webhook`;
export const CONTROLLER_MANAGER_KUBECONFIG = `${CDK}/kubecontrollermanagerconfig`;
export const SCHEDULER_KUBECONFIG = `${CDK}/kubeschedulerconfig`;

/** For operators to copy away: it names the cluster's public endpoint. */
export const ADMIN_KUBECONFIG_NAME = "config";
export const ADMIN_KUBECONFIG = `${UBUNTU_HOME}/${ADMIN_KUBECONFIG_NAME}`;
