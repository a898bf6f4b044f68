/** Where each daemon serves its metrics. All but kube-proxy serve their health there too, over TLS. */
export const PORTS = {
  "kube-controller-manager": 10257,
  "kube-scheduler": 10259,
  kubelet: 10250,
  "kube-proxy": 10249,
} as const;
