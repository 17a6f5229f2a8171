// Opens connections through a proxy. Nothing is written to the destination until the tunnel stands, so any failure
// here is certainly not a send. This file is loaded only when a proxy is in use.
import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect, isIP, type Socket } from "node:net";
import { unescape as decodePercents } from "node:querystring";
import { connect as connectTls } from "node:tls";
import { Agent as NodeAgent } from "agent-base";
import { SocksClient } from "socks";
import type { buildConnector } from "undici";
import { proxyName } from "../../domain/settings/Proxy.js";
import { CONNECT_TIMEOUT_MS, codeOf, ProxyError } from "./failures.js";
import { bareHost, type Destination, destinationOf } from "./proxyChoice.js";

const SOCKS_PORT = 1080;
const KEEP_ALIVE_MS = 30_000;

export const proxyHeaders = ({ username, password }: URL): Record<string, string> => {
  const credentials = Buffer.from(decodePercents(`${username}:${password}`)).toString("base64");
  return username === "" ? {} : { "proxy-authorization": `Basic ${credentials}` };
};

const serverName = (host: string): string => (isIP(host) ? "" : host);

const httpTunnel = async (proxy: URL, { host, port }: Destination): Promise<Socket> => {
  const via = destinationOf(proxy);
  const authority = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const request = (via.tls ? httpsRequest : httpRequest)({
    host: via.host,
    port: via.port,
    servername: serverName(via.host),
    method: "CONNECT",
    path: authority,
    headers: { host: authority, connection: "keep-alive", ...proxyHeaders(proxy) },
    agent: false,
  });
  const deadline = setTimeout(() => request.destroy(new ProxyError(proxyName(proxy), "timed out")), CONNECT_TIMEOUT_MS);
  const answer = once(request.end(), "connect").finally(() => clearTimeout(deadline));
  const [{ statusCode = 0 }, socket, head] = (await answer) as [IncomingMessage, Socket, Buffer];
  if (statusCode >= 300) {
    socket.destroy();
    const hint = statusCode === 407 ? ": check its user and password" : "";
    throw new ProxyError(proxyName(proxy), `answered ${statusCode}${hint}`, statusCode);
  }
  // A server that speaks first may have done so in the same packet.
  if (head.length > 0) socket.unshift(head);
  return socket;
};

/** The proxy looks the name up, as this machine may have no way to. */
const socksTunnel = async (proxy: URL, { host, port }: Destination): Promise<Socket> => {
  const { socket } = await SocksClient.createConnection({
    command: "connect",
    destination: { host, port },
    timeout: CONNECT_TIMEOUT_MS,
    proxy: {
      type: proxy.protocol.startsWith("socks4") ? 4 : 5,
      host: bareHost(proxy.hostname),
      port: Number(proxy.port) || SOCKS_PORT,
      userId: decodePercents(proxy.username) || undefined,
      password: decodePercents(proxy.password) || undefined,
    },
  }).catch(({ message }: Error) => {
    throw new ProxyError(proxyName(proxy), `failed: ${message}`);
  });
  return socket;
};

const tunnel = (proxy: URL, to: Destination): Promise<Socket> =>
  (proxy.protocol.startsWith("socks") ? socksTunnel : httpTunnel)(proxy, to).catch((error) => {
    throw error instanceof ProxyError ? error : new ProxyError(proxyName(proxy), `failed: ${codeOf(error)}`);
  });

const whenReady = async (socket: Socket, event: string): Promise<Socket> => {
  const timeout = Object.assign(new Error("timed out"), { code: "ETIMEDOUT" });
  const deadline = setTimeout(() => socket.destroy(timeout), CONNECT_TIMEOUT_MS);
  await once(socket, event).finally(() => clearTimeout(deadline));
  return socket;
};

/** A connection that is ready for use. TLS runs from here to the destination, so the proxy cannot read it. */
export const connectThrough = async (proxy: URL | undefined, to: Destination, ca?: string): Promise<Socket> => {
  const socket = await (proxy ? tunnel(proxy, to) : whenReady(connect(to.port, to.host), "connect"));
  socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS);
  if (!to.tls) return socket;
  return whenReady(connectTls({ socket, ca, host: to.host, servername: serverName(to.host) }), "secureConnect");
};

/** It may throw. */
type ProxyFor = (to: Destination) => URL | undefined;

/** For undici. */
export const connectorThrough =
  (proxyFor: ProxyFor, ca?: string): buildConnector.connector =>
  ({ protocol, hostname, port }, done) => {
    const to = destinationOf({ protocol, hostname, port } as URL);
    Promise.resolve()
      .then(() => connectThrough(proxyFor(to), to, ca))
      .then(
        (socket) => done(null, socket),
        (error) => done(error, null),
      );
  };

/** For `node:http`, `node:https` and `ws`. */
export const nodeAgentThrough = (proxyFor: ProxyFor, ca?: string): NodeAgent =>
  new (class extends NodeAgent {
    async connect(...[, { host = "", port, secureEndpoint }]: Parameters<NodeAgent["connect"]>): Promise<Socket> {
      const to = { host: bareHost(host), port: Number(port), tls: secureEndpoint };
      return connectThrough(proxyFor(to), to, ca);
    }
  })();
