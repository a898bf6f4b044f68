import { option } from "../../../juju/index.ts";

export const keyringOptions = {
  "encrypt-secrets": option.boolean({
    description:
      "Encrypt Secrets in etcd, old ones too, with keys that a Juju secret holds. Turning it off decrypts them. It cannot be combined with Vault.",
    default: false,
  }),
};
