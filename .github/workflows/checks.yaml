# Not yet run on GitHub. .ci/run has passed only on a Debian 12 host.
name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 0" # With the slow tests.

permissions:
  contents: read

concurrency:
  group: checks-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ github.event_name == 'schedule' && 180 || 90 }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # A test refreshes from the last release.
      - uses: actions/setup-node@v6
        with:
          node-version: 20 # The oldest that the project supports. The interop tests bring the pinned one.
      - uses: actions/setup-go@v6
        with:
          go-version-file: lab/programs/etcd-3.6/go.mod
          cache: false
      - name: Install micromamba, which supplies Kubernetes and Vault
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/micromamba/micromamba
          init-shell: none
      - name: Prepare the kernel, which the lab never changes itself
        run: |
          sudo modprobe --all fuse overlay bridge veth
          echo +cpu +cpuset +memory +pids | sudo tee /sys/fs/cgroup/cgroup.subtree_control
          sudo sysctl fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=1048576
      - name: Run the checks
        # They run as root, while the lab packs as the checkout's owner. In root's own copy those are the same user.
        run: |
          sudo cp --recursive "$GITHUB_WORKSPACE" /srv/checkout
          sudo env "PATH=$RUNNER_TEMP/micromamba:$PATH" LAB_DEBIAN_MIRROR=https://deb.debian.org/debian /srv/checkout/.ci/run \
            ${{ github.event_name == 'schedule' && '--all' || '' }}
