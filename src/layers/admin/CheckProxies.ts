import * as Effect from "effect/Effect";
import type { Check } from "../../domain/admin/Results.js";
import { parseProxy, proxyName } from "../../domain/settings/Proxy.js";
import { PROXY_VARIABLES, ProxyVariables, readVariable } from "../transport/proxyChoice.js";

/** Names the proxies that the environment sets. Whether they work shows in the checks of accounts and agents. */
export const checkProxyVariables: Effect.Effect<ReadonlyArray<Check>> = Effect.map(ProxyVariables, (variables) => {
  const exempt = ["loopback", readVariable(variables, "NO_PROXY")].filter(Boolean).join(" and ");
  return PROXY_VARIABLES.flatMap((name): Check | [] => {
    const given = readVariable(variables, name);
    if (given === undefined) return [];
    const proxy = parseProxy(given);
    return proxy
      ? { subject: "proxy", result: "ok", message: `${name} is ${proxyName(proxy)}, for all but ${exempt}` }
      : {
          subject: "proxy",
          result: "failed",
          message: `${name} is not the address of an HTTP or SOCKS proxy`,
          remedy: "Write it as http://host:port or socks5://host:port, or unset it",
        };
  });
});
