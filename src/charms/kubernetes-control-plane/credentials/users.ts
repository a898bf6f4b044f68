import { ActionFailure, type ActionResults, defineAction, durationWithin, param } from "../../../juju/index.ts";
import { kubeconfig } from "../../../kubernetes/kubeconfig.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { isUnit } from "../../../kubernetes/tokens/token.ts";
import { ensureAbsent, ensureHomeFile } from "../../../machine/files.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { toYaml } from "../../../machine/yaml.ts";
import { externalEndpoints } from "../api-server/endpoints.ts";
import { obtainCertificates } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { revokeForGood, revokeRevived } from "./ledger.ts";
import { writeAdminKubeconfig } from "./own.ts";
import { ADMINS_GROUP, openTokenStore, PASSING_ADMIN } from "./tokens.ts";
import { listUsersInEtcd } from "./user-list.ts";

const RESERVED =
  /^(admin|(system:)?kube-(controller-manager|proxy|scheduler)|system:monitoring|(kubelet|system:node:|system:cos:|juju:).*)$/;

const userName = param.string({
  description: "The user's name.",
  required: true,
  parse(name) {
    if (!/^[A-Za-z0-9:@.-]{2,200}$/.test(name))
      throw new Error(`"${name}" is not 2 to 200 letters, digits, colons, at signs, dots and hyphens (such as dev1)`);
    if (RESERVED.test(name)) throw new Error(`"${name}" is reserved for the cluster itself`);
    return name;
  },
});

const parseLifetime = durationWithin("1s", "36500d");

const kubeconfigName = (user: string) => `${user}-kubeconfig`;

const usersIn = (store: TokenStore) => [...new Set(store.all().map(({ user }) => user))].sort().join(", ");

async function loadStore(context: ControlPlane): Promise<TokenStore> {
  const store = await context.need(openTokenStore);
  await store.loadAll();
  await store.revokeExpired();
  await revokeRevived(context, store);
  return store;
}

const listUsers = defineAction({
  description: "List every user that has a token, the cluster's own included, and any Secret whose token is refused.",
  async run(context: ControlPlane) {
    const store = await loadStore(context);
    return { users: usersIn(store), ...(store.refused.size > 0 && { refused: [...store.refused].join(", ") }) };
  },
});

const createUser = defineAction({
  description: `Give a new user a token, and leave a kubeconfig for it in ${UBUNTU_HOME}. It grants no rights by itself.`,
  params: {
    name: userName,
    groups: param.string({
      description: "The user's groups, separated by commas.",
      parse: (text) => [...new Set(text.split(/[,\n]/).flatMap((group) => group.trim() || []))],
    }),
    lifetime: param.string({
      description: "How long the token works, such as `8h` or `90d`. Without it, until the user is deleted.",
      parse: parseLifetime,
    }),
  },
  async run(context: ControlPlane, { params: { name, groups = [], lifetime } }) {
    const { host, model, need } = context;
    const store = await loadStore(context);
    if (store.all().some(({ user }) => user === name)) throw new ActionFailure(`User "${name}" already exists.`);
    const [[server, ...spares], { ca }] = [await need(externalEndpoints), await need(obtainCertificates)];

    const expiresAt = lifetime && host.clock.now().getTime() + lifetime;
    const token = await store.replace({ owner: name, purpose: "user", user: name, groups, expiresAt });
    const text = toYaml(kubeconfig(name, { server, ca, token: token.value }, spares));
    const path = `${UBUNTU_HOME}/${kubeconfigName(name)}`;
    ensureHomeFile(host.files, UBUNTU_HOME, kubeconfigName(name), text);
    if (host.files.read(path) !== text) {
      await store.revoke(token, "it could not be handed over");
      throw new ActionFailure(`Cannot write ${path}: something other than a file is there, or its folder is missing`);
    }
    await listUsersInEtcd(context, store);
    const expiry = expiresAt && { expires: new Date(expiresAt).toISOString() };
    const copy = `juju scp ${model.unit.name}:${path} .`;
    return { msg: `User "${name}" created.`, users: usersIn(store), kubeconfig: copy, ...expiry };
  },
});

const deleteUser = defineAction({
  description: "Revoke every token of a user, and delete its kubeconfig from this unit.",
  params: { name: userName },
  async run(context: ControlPlane, { params: { name } }) {
    const store = await loadStore(context);
    const tokens = store.all().filter(({ user }) => user === name);
    if (tokens.length === 0) throw new ActionFailure(`User "${name}" does not exist.`);
    const issued = tokens.find(({ owner, purpose }) => purpose && isUnit(owner));
    if (issued) throw new ActionFailure(`User "${name}" belongs to ${issued.owner}: remove that unit or its relation`);

    for (const token of tokens) await revokeForGood(context, store, token, "the user was deleted");
    await listUsersInEtcd(context, store);
    ensureAbsent(context.host.files, `${UBUNTU_HOME}/${kubeconfigName(name)}`);
    return { msg: `User "${name}" deleted.`, users: usersIn(store) };
  },
});

const getKubeconfig = defineAction({
  description: "Return, as JSON, a kubeconfig with admin rights that names the cluster's public endpoint.",
  params: {
    lifetime: param.string({
      description:
        "How long it works, such as `8h`. It then has a user of its own, which user-delete ends sooner. Without it, it has the admin's token.",
      parse: parseLifetime,
    }),
  },
  async run(context: ControlPlane, { params: { lifetime } }): Promise<ActionResults> {
    const { host, need } = context;
    if (!lifetime) return { kubeconfig: JSON.stringify(await need(writeAdminKubeconfig)) };
    const [[server, ...spares], { ca }] = [await need(externalEndpoints), await need(obtainCertificates)];
    const [user, expiresAt] = [`admin-${host.randomBytes(4).toString("hex")}`, host.clock.now().getTime() + lifetime];
    const store = await loadStore(context);
    const { value } = await store.replace({
      owner: user,
      purpose: PASSING_ADMIN,
      user,
      groups: [ADMINS_GROUP],
      expiresAt,
    });
    await listUsersInEtcd(context, store);
    const config = kubeconfig(user, { server, ca, token: value }, spares);
    return { kubeconfig: JSON.stringify(config), user, expires: new Date(expiresAt).toISOString() };
  },
});

export const userActions = {
  "get-kubeconfig": getKubeconfig,
  "user-create": createUser,
  "user-delete": deleteUser,
  "user-list": listUsers,
};
