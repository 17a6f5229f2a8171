// Decides which proxy, if any, a connection goes through.
import { BlockList, isIP } from "node:net";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Redacted from "effect/Redacted";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import { NO_PROXY, type ProxySetting, parseProxy } from "../../domain/settings/Proxy.js";

type Variables = Readonly<Record<string, string | undefined>>;

/** Where HTTPS_PROXY and its kin are read from. */
export class ProxyVariables extends Context.Reference<ProxyVariables>()("waybill/ProxyVariables", {
  defaultValue: (): Variables => process.env,
}) {}

export interface Destination {
  /** A name or an address, without brackets. */
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
}

export const bareHost = (hostname: string): string => hostname.replace(/^\[|\]$/g, "");

export const destinationOf = ({ protocol, hostname, port }: URL): Destination => {
  const tls = protocol === "https:" || protocol === "wss:";
  return { host: bareHost(hostname), port: Number(port) || (tls ? 443 : 80), tls };
};

export interface ProxyChoice {
  /** Fails if the variable that applies is not a proxy's address, since connecting directly would bypass it. */
  readonly proxyFor: (to: Destination, own: ProxySetting | undefined) => Either.Either<URL | undefined, DeliveryError>;
  /** False if no connection with this setting can have a proxy. */
  readonly applies: (own: ProxySetting | undefined) => boolean;
}

export const PROXY_VARIABLES = ["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"] as const;
const FOR_PLAIN_HTTP = ["HTTP_PROXY", "ALL_PROXY"] as const;
const LOOPBACK = "localhost,127.0.0.0/8,0.0.0.0,::1,::";

export const readVariable = (variables: Variables, name: string): string | undefined =>
  variables[name.toLowerCase()]?.trim() || variables[name]?.trim() || undefined;

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** One entry of NO_PROXY: `*`, a domain with its subdomains, an address or a range, with or without a port. */
const matcherOf = (entry: string): ((to: Destination) => boolean) => {
  if (entry === "*") return () => true;
  const [, withoutPort = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const [name = "", bits] = bareHost(withoutPort).split("/");
  const hasPort = (to: Destination): boolean => port === undefined || Number(port) === to.port;
  if (isIP(name) === 0) {
    const domain = `.${name.replace(/^\*?\.|\.$/g, "")}`;
    return (to) => hasPort(to) && `.${to.host.toLowerCase().replace(/\.$/, "")}`.endsWith(domain);
  }
  const longest = isIP(name) === 6 ? 128 : 32;
  const range = new BlockList();
  range.addSubnet(name, /^\d+$/.test(bits ?? "") ? Math.min(Number(bits), longest) : longest, familyOf(name));
  return (to) => hasPort(to) && isIP(to.host) !== 0 && range.check(to.host, familyOf(to.host));
};

export const makeProxyChoice = (variables: Variables): ProxyChoice => {
  const given = new Map(PROXY_VARIABLES.map((name) => [name, readVariable(variables, name)]));
  const anyGiven = [...given.values()].some(Boolean);
  const entries = anyGiven ? `${LOOPBACK},${readVariable(variables, "NO_PROXY") ?? ""}` : "";
  const exemptions = (entries.toLowerCase().match(/[^\s,]+/g) ?? []).map(matcherOf);
  return {
    applies: (own) => (own === undefined ? anyGiven : Redacted.value(own) !== NO_PROXY),
    proxyFor: (to, own) => {
      if (own !== undefined) return Either.right(parseProxy(Redacted.value(own)));
      const name = (to.tls ? PROXY_VARIABLES : FOR_PLAIN_HTTP).find((each) => given.get(each));
      if (name === undefined || exemptions.some((matches) => matches(to))) return Either.right(undefined);
      return Either.fromNullable(parseProxy(given.get(name) ?? ""), () =>
        notSent("transient", `${name} is not the address of an HTTP or SOCKS proxy`),
      );
    },
  };
};

export const currentProxyChoice: Effect.Effect<ProxyChoice> = Effect.map(ProxyVariables, makeProxyChoice);
