/** As text, since it is an option's default and every hook would otherwise pay to render it. */
export const DEFAULT_AUDIT_POLICY = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The cluster's own routine reads.
  - {level: None, users: ["system:apiserver"], verbs: [get, list, watch]}
  - {level: None, users: ["system:kube-proxy"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["juju:node-proxiers"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["system:nodes"], verbs: [get], resources: [{resources: [nodes]}]}
  - {level: None, users: ["system:unsecured"], namespaces: [kube-system], verbs: [get], resources: [{resources: [endpoints]}]}
  # These bodies hold credentials.
  - level: Metadata
    resources:
      - {resources: [secrets, serviceaccounts/token]}
      - {group: authentication.k8s.io, resources: [tokenreviews]}
  - level: Request
`;
