const CP = "src/charms/kubernetes-control-plane";

/** Followers keep what they published as leaders, and the leader answers in its own unit's data. */
const staleUnitData = [
  { file: `${CP}/credentials/distribution.ts`, from: 'await relations["kube-control"].withdraw();', to: "" },
  { file: `${CP}/credentials/distribution.ts`, from: "await relations.tokens.withdraw();", to: "" },
];

/** The causes of the five outages that the charms were rewritten to rule out, as edits that put each back. */
export const CAUSES = {
  "F1: a former leader's tokens win the merge": [
    staleUnitData[1],
    { file: `${CP}/credentials/distribution.ts`, from: "(unit) => older.has(unit)", to: "() => true" },
    {
      file: "src/interfaces/tokens.ts",
      from: "new Set(supply.copies.flatMap(",
      to: "new Set(supply.copies.slice(-1).flatMap(",
    },
  ],
  "F2: the highest-numbered unit's credentials win": [
    staleUnitData[0],
    { file: "src/interfaces/kube-control/requirer.ts", from: "[0, SCHEMA]", to: "[0]" },
    {
      file: "src/interfaces/kube-control/requirer.ts",
      from: "const whole = copies.flatMap(",
      to: "const whole = copies.slice(-1).flatMap(",
    },
  ],
  "F3: token names use the bare unit number": [
    {
      file: "src/kubernetes/tokens/token.ts",
      from: "  const readable =",
      to: "  owner = owner.split('/').at(-1);\n  const readable =",
    },
  ],
  "F4: a list is sent where one address belongs": [
    {
      file: "src/interfaces/loadbalancer.ts",
      from: "address: response.address,",
      to: "address: '[' + response.address + ']',",
    },
    { file: "src/interfaces/loadbalancer.ts", from: "mendAddress(text)", to: "text" },
  ],
  "F5: the client certificate is published once": [
    {
      file: "src/interfaces/tls-certificates/provider.ts",
      from: "    await this.withdraw();\n",
      to: `    await this.withdraw();
    const { state } = this.endpoint.model.unit;
    const seen = JSON.parse((await state.read()).published ?? "{}");
    for (const relation of await this.endpoint.relations()) seen[await relation.appName()] ??= relation.id;
    state.update({ published: JSON.stringify(seen) });
`,
    },
    {
      file: "src/interfaces/tls-certificates/provider.ts",
      from: '...writePair("client", sharedClient)',
      to: '...(Object.values(seen).includes(relation.id) && writePair("client", sharedClient))',
    },
  ],
};
