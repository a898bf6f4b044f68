import { ActionFailure, type Context, defineAction, param, parseDuration } from "../../juju/index.ts";
import { runTo } from "../../machine/command.ts";
import { oneLine } from "../../machine/messages.ts";
import { DAY_MS } from "../../machine/time.ts";
import { KUBECTL } from "../paths.ts";

/** For kubectl to report its own deadline before it is killed. */
const MARGIN_MS = 30_000;

/** `findNode` sees to it that root's kubeconfig works, and resolves to the name of this unit's Node. */
export function drainActions<C extends Context>(findNode: (context: C) => Promise<string>) {
  const drain = defineAction({
    description:
      "Cordon this unit's Node and evict its pods, as far as their disruption budgets allow. DaemonSets' pods stay. If it fails, the Node stays cordoned.",
    params: {
      timeout: param.string({
        description: "When to give up, such as `90s` or `1h`. The machine runs no hook meanwhile.",
        default: "5m",
        parse(text) {
          const timeoutMs = parseDuration(text);
          if (timeoutMs === 0 || timeoutMs > DAY_MS) throw new Error(`"${text}" is not from 1s to 1d`);
          return timeoutMs;
        },
      }),
      force: param.boolean({ description: "Evict pods that no controller would replace, too.", default: false }),
      "delete-emptydir-data": param.boolean({
        description: "Evict pods that have emptyDir volumes, too, whose data is then lost.",
        default: false,
      }),
    },
    async run(context: C, { params: { timeout, ...flags } }) {
      const node = await findNode(context);
      const [command, ...args] = [
        ...KUBECTL,
        ...["drain", node, "--ignore-daemonsets", `--timeout=${timeout}ms`],
        ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
      ];
      const { code, stdout, stderr } = await context.host.run(command, args, { timeoutMs: timeout + MARGIN_MS });
      if (code !== 0) throw new ActionFailure(`Cannot drain ${node}: ${reasonsIn(stderr)}`);
      return { result: `Drained ${node}`, output: stdout };
    },
  });

  const uncordon = defineAction({
    description: "Let pods be scheduled on this unit's Node again.",
    async run(context: C) {
      const node = await findNode(context);
      await runTo(`uncordon ${node}`, context.host, [...KUBECTL, "uncordon", node]);
      return { result: `Uncordoned ${node}` };
    },
  });
  return { drain, uncordon };
}

/** kubectl repeats itself with each try, and ends on its deadline rather than the cause. */
function reasonsIn(stderr: string): string {
  const lines = [...new Set(stderr.split("\n").filter((line) => line.trim() && !line.startsWith("Warning:")))];
  return lines.slice(0, 5).map(oneLine).join("\n");
}
