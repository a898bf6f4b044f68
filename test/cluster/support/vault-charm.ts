import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { vaultProgram } from "../../support/vault-program.ts";
import { juju } from "./lab.ts";

const DISPATCH = `#!/bin/bash -e
export VAULT_ADDR=http://127.0.0.1:8200 VAULT_TOKEN=root HOME=/root
case $JUJU_DISPATCH_PATH in
  hooks/install)
    install "$(resource-get vault)" /usr/bin/vault
    systemd-run --unit=vault --setenv=HOME vault server -dev -dev-root-token-id=root -dev-listen-address=0.0.0.0:8200
    timeout 60 bash -c "until vault auth enable approle; do sleep 0.5; done"
    status-set active ;;
  hooks/secrets-relation-changed)
    unit=$(relation-get unit_name) || exit 0
    [[ $unit && ! $(relation-get "$unit"_token "$JUJU_UNIT_NAME") ]] || exit 0
    backend=$(relation-get secret_backend) cidr=$(relation-get ingress-address)/32 name=charm-$(tr / - <<<"$unit")
    vault read "sys/mounts/$backend" || vault secrets enable -path="$backend" -version=1 kv
    vault policy write "$name" - <<<"path \\"$backend/*\\" { capabilities = [\\"create\\", \\"read\\", \\"update\\"] }"
    vault write "auth/approle/role/$name" token_ttl=60s token_policies="$name" token_bound_cidrs="$cidr"
    role=$(vault read -field=role_id "auth/approle/role/$name/role-id")
    token=$(vault write -wrap-ttl=1h -field=wrapping_token "auth/approle/role/$name/secret-id" cidr_list="$cidr")
    relation-set vault_url="\\"http://$(unit-get private-address):8200\\"" "$unit"_role_id="\\"$role\\"" "$unit"_token="\\"$token\\"" ;;
esac
`;

/** Deploys a real Vault, in development mode, behind a stand-in for its charm. */
export async function deployVault(folder: string, machine: string) {
  const charm = await writeCharm(join(folder, "vault.charm"), {
    dispatch: DISPATCH,
    "metadata.yaml": {
      name: "vault",
      summary: "A stand-in for Vault's charm",
      description: "Gives each related unit a key-value backend.",
      provides: { secrets: { interface: "vault-kv" } },
      resources: { vault: { type: "file", filename: "vault.bin", description: "The vault program" } },
    },
  });
  const program = join(folder, "vault.bin");
  symlinkSync(await vaultProgram(), program);
  await juju("deploy", charm, "--to", machine, "--resource", `vault=${program}`);
}
