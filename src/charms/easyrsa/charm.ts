import { defineCharm, refusePythonState } from "../../juju/index.ts";
import { answerRequests } from "./answers.ts";
import { provides } from "./declarations.ts";

export const easyrsa = defineCharm({
  name: "easyrsa",
  summary: "A certificate authority for the charms of a Kubernetes cluster",
  description:
    "Keeps a root certificate and its key in a Juju secret, and issues server and client certificates to related units.",
  assumes: ["juju >= 3.6"],
  provides,
  guards: [refusePythonState],
  steps: [answerRequests],
});
