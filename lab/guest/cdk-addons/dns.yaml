---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: &coredns
      name: coredns
      namespace: kube-system
      labels: &labels { cdk-addons: "true", lab-add-on: dns }
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: &role { name: "system:coredns", labels: *labels }
    rules:
      - { apiGroups: [""], resources: [namespaces, services], verbs: [list, watch] }
      - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: *role
    roleRef: { kind: ClusterRole, name: "system:coredns" }
    subjects: [{ kind: ServiceAccount, name: coredns, namespace: kube-system }]
  - apiVersion: v1
    kind: ConfigMap
    metadata: *coredns
    data:
      # The lab has no other name server to forward to.
      Corefile: |
        .:53 {
          errors
          ready
          reload
          kubernetes CLUSTER_DOMAIN in-addr.arpa ip6.arpa
        }
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: coredns
      namespace: kube-system
      labels: { <<: *labels, cdk-restart-on-ca-change: "true" }
    spec:
      selector: { matchLabels: &pods { k8s-app: kube-dns } }
      template:
        metadata: { labels: *pods }
        spec:
          serviceAccountName: coredns
          priorityClassName: system-cluster-critical
          dnsPolicy: Default
          volumes: [{ name: config, configMap: { name: coredns } }]
          containers:
            - name: coredns
              image: lab.invalid/coredns:1
              imagePullPolicy: Never
              command: [coredns, -conf, /etc/coredns/Corefile]
              volumeMounts: [{ name: config, mountPath: /etc/coredns }]
              readinessProbe: { httpGet: { path: /ready, port: 8181 }, timeoutSeconds: 10 }
  - apiVersion: v1
    kind: Service
    metadata: { name: kube-dns, namespace: kube-system, labels: *labels }
    spec:
      selector: *pods
      ports: [{ name: dns, port: 53, protocol: UDP }, { name: dns-tcp, port: 53 }]
