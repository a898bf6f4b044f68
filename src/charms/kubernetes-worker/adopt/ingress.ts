import { CDK } from "../../../kubernetes/paths.ts";
import { ensureAbsent } from "../../../machine/files.ts";
import type { Host } from "../../../machine/host.ts";

/** The Python charm has this file while its controller is deployed, and writes it anew in every hook. */
const MANIFEST = `${CDK}/addons/ingress-daemon-set.yaml`;

export const hasInheritedIngress = ({ files }: Host): boolean => !!files.stat(MANIFEST);

/** The file holds the TLS key, for anyone to read. */
export const forgetInheritedIngress = ({ files }: Host): void => ensureAbsent(files, MANIFEST);
