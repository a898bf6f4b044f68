import type { WebhookSettings } from "../charms/kubernetes-control-plane/webhook/access.ts";
import { DIGEST_LABEL, digestOf, fromSecret, SECRET_TYPE } from "../kubernetes/tokens/token.ts";
import type { FakeHost } from "../testing/index.ts";
import type { Identity } from "./authorization.ts";
import { cached } from "./cached.ts";
import { json, type Network } from "./network.ts";
import { type Objects, SECRETS, type StoredObject } from "./objects.ts";
import { following, readSettings } from "./reading.ts";
import { required } from "./required.ts";

const UNIT = "cdk.master.auth-webhook.service";
const PORT = 5000;

/** A token in the store. `name` is its Secret's. */
export interface StoredToken extends Identity {
  readonly name: string;
  readonly owner: string;
  readonly value: string;
}

/** Every key that a webhook has been given, by its id, and every token that one has opened. */
const [STORE_KEYS, OPENED] = [new Map<string, string>(), new Map<string, string | undefined>()];

const idOf = (keyOrSealed: string) => keyOrSealed.split(":")[0] ?? "";

function valueIn(secret: StoredObject): string {
  const { password = "", sealed } = secret.data ?? {};
  if (!sealed) return atob(password);
  const key = STORE_KEYS.get(idOf(atob(sealed)));
  if (key && !OPENED.get(sealed)) OPENED.set(sealed, fromSecret(secret, [key])?.value);
  return OPENED.get(sealed) ?? "a token that does not open";
}

const readStoreKeys = cached((text: string) => {
  const { keys }: { keys: readonly string[] } = JSON.parse(text).data;
  for (const key of keys) STORE_KEYS.set(idOf(key), key);
  return keys;
});

export function decodeToken(secret: StoredObject): StoredToken {
  const { name } = secret.metadata;
  const field = (key: string) => atob(required(secret.data?.[key], `${key} in the Secret ${name}`));
  const groups = field("groups").split(",").filter(Boolean);
  return { name, owner: field("uid"), user: field("username"), value: valueIn(secret), groups };
}

/** One run of the webhook, which tells its API server whose a token is. It keeps what it has read when a file is lost. */
class Run {
  #bootstrapToken: string | undefined;
  #storeKeys: readonly string[] = [];

  constructor(
    private readonly host: FakeHost,
    private readonly settings: WebhookSettings,
  ) {}

  /** It follows the file of this token, which never expires. */
  bootstrapToken(): string | undefined {
    const text = this.host.disk.read(this.settings.bootstrap.tokenFile);
    this.#bootstrapToken = text?.match(/^\w{48}$/m)?.[0] ?? this.#bootstrapToken;
    return this.#bootstrapToken;
  }

  authenticate(objects: Objects, token: string): Identity | undefined {
    const { host, settings } = this;
    const text = host.disk.read(settings.storeKeys);
    if (text?.startsWith("{")) this.#storeKeys = readStoreKeys(text);
    const keys = this.#storeKeys;
    if (token === this.bootstrapToken()) return { user: settings.bootstrap.user, groups: ["system:masters"] };
    const digest = digestOf(token);
    if (host.disk.read(settings.revocations ?? "/none")?.includes(digest)) return undefined;
    const password = btoa(token);
    const holdsIt = (secret: StoredObject) =>
      secret.data?.sealed
        ? (secret.metadata.labels?.[DIGEST_LABEL] ?? digest) === digest && fromSecret(secret, keys)?.value === token
        : secret.data?.password === password && keys.includes("plain");
    for (const [path, secret] of objects) {
      if (secret.type !== SECRET_TYPE || !holdsIt(secret) || !path.startsWith(`${SECRETS}/`)) continue;
      const expiry = secret.metadata.annotations?.["juju.is/expires-at"];
      if (expiry === undefined || Date.parse(expiry) > host.clock.now().getTime()) return decodeToken(secret);
    }
    return undefined;
  }
}

/** The token webhook of one machine. */
export class TokenWebhook {
  #latest: Run | undefined;
  #isRunning = false;

  constructor(host: FakeHost, network: Network) {
    host.systemd.attach(UNIT, {
      start: () => {
        const settings = readSettings<WebhookSettings>(host, "token-webhook");
        [this.#latest, this.#isRunning] = [new Run(host, settings), true];
        network.listen(
          host,
          PORT,
          following(host, settings.tlsFiles, () => json(200, {})),
        );
      },
      stop: () => {
        this.#isRunning = false;
        network.close(host, PORT);
      },
    });
  }

  /** That of its latest run, even if it has stopped. */
  bootstrapToken(): string | undefined {
    return this.#latest?.bootstrapToken();
  }

  authenticate(objects: Objects, token: string | undefined): Identity | undefined {
    return this.#isRunning && token ? this.#latest?.authenticate(objects, token) : undefined;
  }
}
