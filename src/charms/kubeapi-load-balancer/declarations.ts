import * as loadbalancer from "../../interfaces/loadbalancer.ts";
import * as tls from "../../interfaces/tls-certificates/index.ts";
import { type Context, option } from "../../juju/index.ts";
import { frontOptions, frontRequires } from "../../kubernetes/front-address.ts";

export const options = {
  ...frontOptions,
  proxy_read_timeout: option.int({
    description: "Seconds for which a connection, such as a quiet watch, may carry nothing before it is closed.",
    default: 600,
    parse(seconds) {
      if (seconds < 1 || seconds > 2_000_000) throw new Error(`${seconds} is not between 1 and 2000000 seconds`);
      return seconds;
    },
  }),
  "tls-passthrough": option.boolean({
    description:
      "Forward TCP as it is, and do not end TLS here. Clients then see the API server's own certificate, and can sign in with theirs.",
    default: false,
  }),
};

export const provides = { "lb-consumers": loadbalancer.provider };
export const requires = { ...frontRequires, certificates: tls.requirer };

export type Balancer = Context<typeof options, typeof provides & typeof requires>;
