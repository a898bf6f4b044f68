applications:
  easyrsa:
    charm: ../../dist/easyrsa.charm
    num_units: 1
  etcd:
    charm: ../../dist/etcd.charm
    num_units: 3
    options:
      channel: 3.4/stable
relations:
  - [etcd:certificates, easyrsa:client]
