export const ETCD_UNIT = "snap.etcd.etcd.service";
export const ETCD_CONFIG = "/var/snap/etcd/common/etcd.conf.yml";
export const ETCD_DATA = "/var/snap/etcd/current/member/wal/0.wal";

interface TransportSecurity {
  readonly "cert-file": string;
  readonly "key-file": string;
  readonly "trusted-ca-file"?: string;
}

/** As much of etcd's configuration as the fake reads. */
export interface EtcdConfig {
  readonly name: string;
  readonly "data-dir"?: string;
  readonly "snapshot-count"?: number;
  readonly "enable-v2"?: boolean;
  readonly "enable-grpc-gateway"?: boolean;
  readonly "initial-cluster": string;
  readonly "initial-cluster-state": "new" | "existing";
  readonly "initial-advertise-peer-urls": string;
  readonly "advertise-client-urls": string;
  readonly "listen-peer-urls"?: string;
  readonly "client-transport-security": TransportSecurity;
  readonly "peer-transport-security"?: Required<TransportSecurity>;
}
