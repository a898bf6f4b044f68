import { expect, test } from "vitest";
import { CONTROL_PLANE } from "../../../lab/src/names.ts";
import { create, kubectl, onUnit } from "../support/lab.ts";

const WATCHES = 200;
const NAMESPACE = "watched";

/** Nothing else writes PodTemplates, so the API server's cache of them hears of no revision but by etcd's reports. */
const podTemplate = (name: string) => ({
  apiVersion: "v1",
  kind: "PodTemplate",
  metadata: { name, namespace: NAMESPACE },
  template: { spec: { containers: [{ name, image: "unused" }] } },
});

/** Prints what each watch was sent, a line to a watch. A watch that the API server ends is sent an ERROR. */
const SCRIPT = `set -e; cd $(mktemp -d)
trap 'kill $proxy $writer $watcher; rm -r $PWD' EXIT
kubectl --kubeconfig=/root/.kube/config proxy --unix-socket=$PWD/api >/dev/null 2>&1 & proxy=$!
api="curl --silent --unix-socket api"
base=http://localhost/api/v1/namespaces/${NAMESPACE}
post() { $api --fail --output /dev/null --header Content-Type:application/json --data "$2" $base/$1; }
write() { post configmaps '{"metadata":{"generateName":"noise-"}}'; }
until_all_have() {
  for _ in $(seq 240); do
    [ $(grep -lE "$1" watch-* 2>/dev/null | wc -l) = ${WATCHES} ] && return
    sleep 0.5
  done
}

for _ in $(seq 240); do write && break; sleep 0.5; done
while write; do sleep 0.05; done >/dev/null 2>&1 & writer=$!
$api --no-buffer --parallel --parallel-immediate --parallel-max ${WATCHES} --output 'watch-#1' \\
  "$base/podtemplates?watch=true&n=[1-${WATCHES}]" >/dev/null 2>&1 & watcher=$!
until_all_have '"name":"first"|"ERROR"'
post podtemplates '${JSON.stringify(podTemplate("second"))}'
until_all_have '"name":"second"|"ERROR"'
kill -0 $writer
for watch in watch-*; do
  grep -oE '^\\{"type":"[A-Z]+"|"metadata":\\{"name":"[a-z]+"|"message":"[^:]*:[^:"]*' $watch | sed 's/.*"\\([^"][^"]*\\)"*$/\\1/' | xargs
done`;

export function describeWatches() {
  test("two hundred watches that open while other objects are written all stay open, and see the next event", async () => {
    await kubectl("create", "namespace", NAMESPACE);
    try {
      await create(podTemplate("first"));
      const heard = (await onUnit(`${CONTROL_PLANE}/leader`, SCRIPT)).trim().split("\n");
      expect([[...new Set(heard)], heard.length]).toEqual([["ADDED first ADDED second"], WATCHES]);
    } finally {
      await kubectl("delete", "namespace", NAMESPACE, "--wait=false");
    }
  });
}
