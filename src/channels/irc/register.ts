// From an open socket to the end of the server's welcome: capabilities, SASL and a nickname.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { type DeliveryError, notSent } from "../../sdk/index.js";
import type { IrcConfig } from "./config.js";
import { command, type Line } from "./line.js";
import type { Wire } from "./wire.js";

export interface Welcome {
  readonly nick: string;
  readonly capabilities: ReadonlySet<string>;
  /** What the server said in ISUPPORT. */
  readonly supports: ReadonlyMap<string, string>;
  /** Lines that arrived during registration, for the session to handle. */
  readonly early: ReadonlyArray<Line>;
}

/** A nickname that is taken gets a digit from 1 to this. */
const SPARE_NICKS = 3;
const WANTED = ["message-tags", "server-time", "account-tag", "batch", "echo-message", "labeled-response", "chghost"];
export const CHATHISTORY = "draft/chathistory";
/** With `CHATHISTORY` the server plays nothing back by itself, and what it gives is of no use without these. */
const HISTORY_NEEDS = ["message-tags", "server-time", "batch"];
const SASL_CHUNK = 400;
const TIMEOUT_MS = 60_000;
const BANNED_WAIT_MS = 15 * 60_000;

const noSasl = (): DeliveryError =>
  notSent(
    "transient",
    "The server does not offer SASL PLAIN now. Its services may be down; if it has none, remove sasl.",
  );

const refusalIn = ({ verb }: Line): DeliveryError | undefined => {
  switch (verb) {
    case "432":
      return notSent("auth", "The server does not allow this nickname: it may be too long or reserved. Change nick.");
    case "464":
      return notSent("auth", "The server password is missing or wrong. Check password.");
    case "465":
      return notSent("permission", "This host is banned from the server", { retryAfterMs: BANNED_WAIT_MS });
    case "902":
    case "904":
    case "905":
      return notSent("auth", "The server refused the SASL login. Check sasl.account and sasl.password.");
    case "906":
    case "908":
      return noSasl();
    default:
      return undefined;
  }
};

const saslPlain = ({ account, password }: NonNullable<IrcConfig["sasl"]>): ReadonlyArray<Line> => {
  const encoded = Buffer.from(`${account}\0${account}\0${Redacted.value(password)}`).toString("base64");
  // A full chunk means that more follow, so an exact multiple ends with an empty chunk.
  return Array.from({ length: Math.floor(encoded.length / SASL_CHUNK) + 1 }, (_, index) =>
    command("AUTHENTICATE", encoded.slice(index * SASL_CHUNK, (index + 1) * SASL_CHUNK) || "+"),
  );
};

const addPairs = (pairs: Map<string, string>, words: ReadonlyArray<string>): void => {
  for (const [name = "", value = ""] of words.map((word) => word.split("="))) pairs.set(name, value);
};

export const register = (wire: Wire, config: IrcConfig): Effect.Effect<Welcome, DeliveryError> =>
  Effect.gen(function* () {
    const { sasl, password } = config;
    const offered = new Map<string, string>();
    const supports = new Map<string, string>();
    const capabilities = new Set<string>();
    const early: Array<Line> = [];
    let nick = config.nick;
    let taken = 0;
    let authenticated = false;
    const end = wire.send(command("CAP", "END"));

    const negotiate = ([, step, ...rest]: ReadonlyArray<string>): Effect.Effect<void, DeliveryError> => {
      const names = rest.at(-1)?.split(" ").filter(Boolean) ?? [];
      if (step === "LS") {
        addPairs(offered, names);
        if (rest.length > 1) return Effect.void;
        const history = HISTORY_NEEDS.every((name) => offered.has(name)) ? [CHATHISTORY] : [];
        const wanted = [...WANTED, ...history, ...(sasl ? ["sasl"] : [])].filter((name) => offered.has(name));
        if (sasl && !offered.has("sasl")) return noSasl();
        return wanted.length > 0 ? wire.send(command("CAP", "REQ", wanted.join(" "))) : end;
      }
      if (step === "ACK") for (const name of names) capabilities.add(name);
      else if (step !== "NAK") return Effect.void;
      if (sasl === undefined) return end;
      return capabilities.has("sasl") ? wire.send(command("AUTHENTICATE", "PLAIN")) : noSasl();
    };

    yield* wire.send(command("CAP", "LS", "302"));
    if (password) yield* wire.send(command("PASS", Redacted.value(password)));
    yield* wire.send(command("NICK", nick));
    yield* wire.send(command("USER", config.username, "0", "*", config.realName));
    while (true) {
      const line = yield* wire.next;
      const refusal = refusalIn(line);
      if (refusal) return yield* refusal;
      switch (line.verb) {
        case "CAP":
          yield* negotiate(line.params);
          break;
        case "AUTHENTICATE":
          if (sasl) yield* Effect.forEach(saslPlain(sasl), wire.send);
          break;
        case "903":
          authenticated = true;
          yield* end;
          break;
        case "433":
        case "437":
          if (++taken > SPARE_NICKS) return yield* notSent("conflict", `The nickname ${config.nick} is in use`);
          // The length stays the same, since the nickname may already be at the server's limit.
          yield* wire.send(command("NICK", config.nick.replace(/(?<=.{8}).$|$/u, String(taken))));
          break;
        case "001":
          if (sasl && !authenticated) return yield* noSasl();
          nick = line.params[0] ?? nick;
          break;
        case "005":
          addPairs(supports, line.params.slice(1, -1));
          break;
        case "376":
        case "422":
          return { nick, capabilities, supports, early };
        case "PRIVMSG":
        case "NICK":
        case "396":
          early.push(line);
      }
    }
  }).pipe(
    Effect.timeoutFail({
      duration: TIMEOUT_MS,
      onTimeout: () => notSent("transient", "The server sent no welcome. Check that port and tls agree."),
    }),
  );
