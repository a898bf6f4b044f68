import { defineAction, ownAddresses } from "../../../juju/index.ts";
import { packTexts } from "../../../machine/archive.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { httpsUrl } from "../../../net/url.ts";
import type { Etcd } from "../declarations.ts";
import { requireMember } from "./support.ts";

const ARCHIVE = `${UBUNTU_HOME}/etcd_credentials.tar.gz`;

export const packageClientCredentials = defineAction({
  description: `Write ${ARCHIVE}, with a client certificate that can read and change every key.`,
  async run({ host, model }: Etcd) {
    const { identity, config } = requireMember(host);
    const endpoint = httpsUrl({ address: (await ownAddresses(model, "db")).public, port: config.server.port });
    const readme = `These files give full access to etcd. From outside the model, run "juju expose ${model.app.name}" first.

    export ETCDCTL_CACERT=$PWD/ca.crt ETCDCTL_CERT=$PWD/client.crt ETCDCTL_KEY=$PWD/client.key
    export ETCDCTL_ENDPOINTS=${endpoint}
    etcdctl member list
`;
    const texts = {
      "etcd_credentials/ca.crt": identity.ca,
      "etcd_credentials/client.crt": identity.client.cert,
      "etcd_credentials/client.key": identity.client.key,
      "etcd_credentials/README.txt": readme,
    };
    await packTexts(host, texts, { path: ARCHIVE, owner: host.files.stat(UBUNTU_HOME) });
    return { path: ARCHIVE, copy: { cmd: `juju scp ${model.unit.name}:${ARCHIVE} .` } };
  },
});
