const CP = "src/charms/kubernetes-control-plane";

/** Followers keep what they published as leaders, and the leader answers in its own unit's data. */
const staleUnitData = [
  { file: `${CP}/credentials/distribution.ts`, from: 'await relations["kube-control"].withdraw();', to: "" },
  { file: `${CP}/credentials/distribution.ts`, from: "await relations.tokens.withdraw();", to: "" },
];

/** The causes of outages that the charms rule out, as edits that put each back. */
export const CAUSES = {
  "A former leader's tokens win the merge": [
    staleUnitData[1],
    { file: `${CP}/credentials/distribution.ts`, from: "(unit) => older.has(unit)", to: "() => true" },
    {
      file: "src/interfaces/tokens.ts",
      from: "new Set(supply.copies.flatMap(",
      to: "new Set(supply.copies.slice(-1).flatMap(",
    },
  ],
  "The highest-numbered unit's credentials win": [
    staleUnitData[0],
    { file: "src/interfaces/kube-control/requirer.ts", from: "[0, SCHEMA, UNPRIVILEGED]", to: "[0]" },
    {
      file: "src/interfaces/kube-control/requirer.ts",
      from: "const whole = copies.flatMap(",
      to: "const whole = copies.slice(-1).flatMap(",
    },
  ],
  "Token names use the bare unit number": [
    {
      file: "src/kubernetes/tokens/token.ts",
      from: "  const readable =",
      to: "  owner = owner.split('/').at(-1);\n  const readable =",
    },
  ],
  "A list is sent where one address belongs": [
    {
      file: "src/interfaces/loadbalancer.ts",
      from: "address: response.addresses[0],",
      to: "address: '[' + response.addresses[0] + ']',",
    },
    { file: "src/interfaces/loadbalancer.ts", from: "mendAddress(text)", to: "text" },
  ],
  "Certificates are published on an application's first relation only": [
    {
      file: "src/charms/easyrsa/certificates/answers.ts",
      from: "    relations.client.publishVerdicts(",
      to: `    const seen = JSON.parse((await model.unit.state.read()).published ?? "{}");
    const first = (seen[await relation.appName()] ??= relation.id);
    model.unit.state.update({ published: JSON.stringify(seen) });
    if (first === relation.id) relations.client.publishVerdicts(`,
    },
  ],
  "A node is active whatever becomes of its runtime": [
    { file: "src/kubernetes/node/health.ts", from: "if (!runtime || (await poll(", to: "if (true || (await poll(" },
    { file: "src/kubernetes/node/health.ts", from: 'if (ready?.status === "True")', to: "if (true)" },
  ],
  "A stopped etcd member is taken for spare": [
    {
      file: "src/charms/etcd/cluster/copy.ts",
      from: "return !!isThere &&",
      to: "return !!isThere && !!invocationOf(host, UNIT) &&",
    },
  ],
  "The last etcd members go unguarded": [
    {
      file: "src/charms/etcd/cluster/leaving.ts",
      from: 'isDismantled(model, ["db", "proxy"], ["certificates"], await relations.db.hasKeyHolder())',
      to: "model.goalState().then(({ plannedUnits }) => plannedUnits.length === 0)",
    },
  ],
  "Workers restart without waiting for their turn": [
    {
      file: "src/juju/rollout/turns.ts",
      from: "if (!relation || units === 1) return;",
      to: 'if (!relation || units === 1 || this.context.model.charmName === "kubernetes-worker") return;',
    },
  ],
};
