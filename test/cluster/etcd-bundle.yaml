applications:
  easyrsa:
    charm: ../../dist/easyrsa.charm
    num_units: 1
  etcd:
    charm: ../../dist/etcd.charm
    num_units: 3
relations:
  - [etcd:certificates, easyrsa:client]
