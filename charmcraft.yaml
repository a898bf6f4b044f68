# Generated from the charm's declarations. Do not edit.
type: charm
platforms:
  ubuntu@22.04:amd64: null
  ubuntu@22.04:arm64: null
  ubuntu@24.04:amd64: null
  ubuntu@24.04:arm64: null
parts:
  kubernetes-control-plane:
    plugin: nil
    source: "."
    override-build: |
      node=$(src/pack/pinned-node.sh "$CRAFT_ARCH_BUILD_ON" .cache)
      PATH="$node/bin:$PATH" ./build.sh --release --arch "$CRAFT_ARCH_BUILD_FOR" kubernetes-control-plane
      cd dist/kubernetes-control-plane
      node=$(./pinned-node.sh "$CRAFT_ARCH_BUILD_FOR" .cache)
      cp -R charm/. "$CRAFT_PART_INSTALL"
      install -D -m 755 "$node/bin/node" "$CRAFT_PART_INSTALL/bin/node"
      install -m 644 "$node/LICENSE" "$CRAFT_PART_INSTALL/bin/node.LICENSE"
      sha256sum <"$node/bin/node" | cut -d " " -f 1 >"$CRAFT_PART_INSTALL/bin/node.sha256"
