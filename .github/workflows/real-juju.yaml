# NOT YET RUN: no real controller has run these charms or this job, so it starts only by hand.
name: Real Juju (not yet run)

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  lxd:
    name: Cluster tests on Juju with LXD (not yet run)
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      CLUSTER_TESTS_MODEL: cluster-tests
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: canonical/setup-lxd@8c6a87bfb56aa48f3fb9b830baa18562d8bfd4ee # v1
        with:
          channel: 5.21/stable
      - name: Pack the charms
        run: ./build.sh --release
      - name: Bootstrap a controller
        run: |
          sudo snap install juju --channel=3.6/stable
          sudo snap install kubectl --channel=1.34/stable --classic
          lxc network set lxdbr0 ipv6.address=none
          mkdir -p ~/.local/share/juju
          juju bootstrap localhost
          juju add-model "$CLUSTER_TESTS_MODEL"
      - name: Let containers be Kubernetes nodes
        # The control plane brings an LXD profile, but the worker has none, and Juju lets no charm's profile mount /sys/fs/bpf.
        run: |
          sudo sysctl fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=1048576
          sudo modprobe --all br_netfilter ip_tables ip6_tables ip_vs nf_nat overlay vxlan
          lxc profile set default security.privileged=true security.nesting=true raw.lxc="
          lxc.apparmor.profile=unconfined
          lxc.cap.drop=
          lxc.cgroup.devices.allow=a
          lxc.mount.auto=proc:rw sys:rw cgroup:rw"
          lxc profile device add default kmsg unix-char source=/dev/kmsg path=/dev/kmsg
          lxc profile device add default bpf disk source=/sys/fs/bpf path=/sys/fs/bpf
      - name: Deploy
        # Charmed Kubernetes' guide to LXD asks for these two settings of calico and containerd.
        run: |
          juju deploy ./bundles/core.yaml
          juju config calico ignore-loose-rpf=true
          touch dist/empty.tgz
          juju attach-resource containerd containerd=./dist/empty.tgz
      - name: Run the cluster tests that need no lab command
        run: npm run test:cluster -- test/cluster/core.test.ts --reporter=verbose
      - name: Show the model
        if: failure()
        run: |
          juju status --integrations
          juju debug-log --replay --no-tail --level=INFO
