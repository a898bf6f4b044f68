import { defineCharm } from "../../juju/index.ts";
import { answerRequests } from "./answers.ts";
import { backupActions } from "./backups/actions.ts";
import { debug } from "./debug.ts";
import { options, provides } from "./declarations.ts";
import { doctorActions } from "./doctor.ts";
import { finish } from "./python/finish.ts";
import { disownEasyRsa, resources } from "./python/leftovers.ts";
import { renewCertificates } from "./renewal.ts";
import { rotateCa } from "./rotation/action.ts";

export const easyrsa = defineCharm({
  name: "easyrsa",
  summary: "A certificate authority for the charms of a Kubernetes cluster",
  description:
    "Keeps a root certificate and its key in a Juju secret, and issues server and client certificates to related units.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  resources,
  actions: {
    ...backupActions,
    debug,
    ...doctorActions,
    "finish-migration": finish,
    "renew-certificates": renewCertificates,
    "rotate-ca": rotateCa,
  },
  on: { install: disownEasyRsa, "upgrade-charm": disownEasyRsa },
  steps: [answerRequests],
});
