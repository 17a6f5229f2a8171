import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { Secret } from "./Setting.js";

/** As an account's `proxy`: connect directly, whatever the environment says. */
export const NO_PROXY = "none";

const SCHEMES = /^(https?|socks|socks4a?|socks5h?):$/;

/** An address without a scheme, such as `proxy.example:3128`, is an HTTP proxy. */
export const parseProxy = (text: string): URL | undefined => {
  const url = text === NO_PROXY ? null : URL.parse(text.includes("://") ? text : `http://${text}`);
  return url && SCHEMES.test(url.protocol) && url.hostname !== "" ? url : undefined;
};

/** The address without its password. */
export const proxyName = ({ protocol, host }: URL): string => `${protocol}//${host}`;

/** It is a secret, because it can hold a password. */
export const ProxySetting = Secret.pipe(
  Schema.filter((proxy) => Redacted.value(proxy) === NO_PROXY || parseProxy(Redacted.value(proxy)) !== undefined, {
    message: () => `expected an address that starts with http://, https://, socks5:// or socks4://, or "${NO_PROXY}"`,
  }),
);
export type ProxySetting = typeof ProxySetting.Type;
