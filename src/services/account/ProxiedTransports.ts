import * as Context from "effect/Context";
import * as Redacted from "effect/Redacted";
import { notSent } from "../../domain/message/Failure.js";
import { NO_PROXY, type ProxySetting } from "../../domain/settings/Proxy.js";
import { Http } from "../ports/transport/Http.js";
import { Processes } from "../ports/transport/Processes.js";
import { Sockets } from "../ports/transport/Sockets.js";
import type { Transports } from "../ports/transport/Transports.js";

/** The transports that the adapter of an account with its own `proxy` is given. */
export const proxiedTransports = (
  transports: Context.Context<Transports>,
  proxy: ProxySetting,
): Context.Context<Transports> => {
  const { request, stream, libraryAgents } = Context.get(transports, Http);
  const { webSocket, tcp } = Context.get(transports, Sockets);
  const { spawn } = Context.get(transports, Processes);
  return Context.make(Http, {
    request: (given) => request({ ...given, proxy }),
    stream: (given) => stream({ ...given, proxy }),
    libraryAgents: libraryAgents && (() => libraryAgents(proxy)),
  }).pipe(
    Context.add(Sockets, {
      webSocket: (given) => webSocket({ ...given, proxy }),
      tcp: (given) => tcp({ ...given, proxy }),
    }),
    Context.add(Processes, {
      // A program makes its own connections, and running it anyway would bypass the proxy unnoticed.
      spawn: (given) =>
        Redacted.value(proxy) === NO_PROXY
          ? spawn(given)
          : notSent("auth", `The account's proxy cannot apply to ${given.program}. Set it in that program instead`),
    }),
  );
};
